"""Redacts a command's output fast enough to keep up with it."""

import re2  # type: ignore[import-untyped]

from fleet.model.secrets import PrivateKeyFilter, Redactor

# Every shape of credential holds one of these, and most output holds none. RE2 looks for them all in one pass, which
# is nearly a hundred times as fast as searching for the shapes themselves.
_CLUES = (
    rb"(gh[pousr]|github_pat|hf|npm)_\w{20}|ghs_[0-9]",
    rb"(\bsk|\\[nt]sk|[0-9\[][mK]sk|glpat|xox[abprs])-[\w-]{10}",
    rb"AKIA|ASIA|AIza|PRIVATE KEY",
    rb"(TOKEN|ECRET|I_KEY|SWORD)=[\w+-]{20}",
    rb"[?&](?i:\w*token|password|api_?key)=",
    rb'://[^\s/"\\]+@',
)


class LogRedactor:
    """Redacts one stream of output, which is given to it in whole lines."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._keys = PrivateKeyFilter()
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1  # Output need not be valid UTF-8.
        options.never_capture = True
        self._clues = re2.compile(b"|".join(_CLUES), options)
        self._values = [_encoded(value) for value in redactor.values]

    def redact(self, data: bytes) -> bytes:
        if self._keys.is_in_key or self._clues.search(data) or any(value in data for value in self._values):
            return _encoded(self._redactor.text(self._keys.hide(_decoded(data))))
        return data

    def hide_only_keys(self, data: bytes) -> bytes:
        """Hide the bodies of private keys in output that is redacted later, when their first lines may be gone."""
        if self._keys.is_in_key or b"PRIVATE KEY" in data:
            return _encoded(self._keys.hide(_decoded(data)))
        return data


def _decoded(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
