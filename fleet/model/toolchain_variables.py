"""The variables that say where a toolchain is, which every run gets.

Left out are those that may hold a password, such as a registry's address, and those that would carry code or build
output from one clone into another, such as PYTHONPATH, NODE_PATH, VIRTUAL_ENV and CARGO_TARGET_DIR.
"""

INSTALLATION_VARIABLES = (
    *("RUSTUP_HOME", "GOROOT", "JAVA_HOME", "JDK_HOME", "M2_HOME", "MAVEN_HOME", "GRADLE_HOME", "SDKMAN_DIR"),
    *("ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_NDK_HOME", "DOTNET_ROOT", "FLUTTER_ROOT"),
    *("NVM_DIR", "FNM_DIR", "VOLTA_HOME", "PLAYWRIGHT_BROWSERS_PATH"),
    *("PYENV_ROOT", "POETRY_HOME", "PIPX_HOME", "UV_PYTHON_INSTALL_DIR", "CONDA_EXE", "MAMBA_ROOT_PREFIX"),
    *("RBENV_ROOT", "GEM_HOME", "GEM_PATH", "OPAMROOT"),
    *("ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "HOMEBREW_PREFIX"),
    *("CC", "CXX", "CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH", "PKG_CONFIG_PATH", "CMAKE_PREFIX_PATH"),
    *("SDKROOT", "DEVELOPER_DIR", "CUDA_HOME", "VCPKG_ROOT"),
)
"""Each names installed files, which a sandbox shows read-only."""

USER_DATA_VARIABLES = (
    *("CARGO_HOME", "GOPATH", "GOMODCACHE", "GOCACHE", "GRADLE_USER_HOME", "PUB_CACHE"),
    *("PNPM_HOME", "COREPACK_HOME", "BUN_INSTALL", "DENO_DIR", "NPM_CONFIG_CACHE", "NPM_CONFIG_USERCONFIG"),
    *("PIP_CONFIG_FILE", "PIP_CACHE_DIR", "UV_CACHE_DIR", "COMPOSER_HOME", "MIX_HOME", "HEX_HOME"),
    *("GHCUP_INSTALL_BASE_PREFIX", "STACK_ROOT", "JULIA_DEPOT_PATH", "MISE_CONFIG_DIR"),
)
"""Each moves a tool's cache, settings or logins out of HOME. A sandbox drops them, so that its own HOME is used."""

TOOLCHAIN_VARIABLES = (
    *INSTALLATION_VARIABLES,
    *USER_DATA_VARIABLES,
    *("RUSTUP_TOOLCHAIN", "GOTOOLCHAIN", "GOPRIVATE", "PYENV_VERSION", "PIP_CERT", "RBENV_VERSION", "NIX_PATH"),
)

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
    *("GIT_SSL_CAINFO", "PIP_CERT"),
)
