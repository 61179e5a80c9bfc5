version: 1
worker: builtin
parallel_repos: 2
verify: echo '<testsuite><testcase name="totals"/></testsuite>' > results.xml; test
  ! -e broken
retry_backoff: 0
stop_grace: 1s
model_profiles:
  script:
    harness: command
    command: 'eval "$(sed -n ''/^#!/,$p'' | sed ''$d'')" '
    account: team
  spare:
    harness: command
    command: 'eval "$(sed -n ''/^#!/,$p'' | sed ''$d'')" '
setup: echo Installing
test_reports:
- results.xml
accounts:
  team:
    daily_usd: 100
max_attempts: 1
default_profile: script
repos:
- url: @ROOT@/remotes/org/api.git
