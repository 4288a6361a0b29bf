"""Opening a URL, whose password or token the libraries beneath must not let out."""

import logging
import re
import urllib.parse
from typing import BinaryIO

from embeddings._extras import require
from embeddings.errors import SettingError, without_secrets

_TRANSPORTS = ("smart_open", "urllib3", "requests", "botocore", "azure", "google", "gensim")
_BARE_QUERY = re.compile(r"(?<!\S)(/[^\s?]*\?)\S+")  # they also quote a URL without its host


def open_url(url: str, mode: str, silent_seconds: float) -> BinaryIO:
    smart_open = require("smart_open", "remote", f"Opening {url}")
    clean_logs(url)
    limit = {}  # the clouds' own libraries have time limits, and take no such parameter
    if re.match("(?i)(http|ftp)s?:", url):
        limit["timeout"] = silent_seconds
        if not _has_valid_host(url):
            raise SettingError(
                f"{url} has no valid host and port. In a password, write / as %2F, ? as %3F and # as %23."
            )
    return smart_open.open(url, mode, compression="disable", transport_params=limit)


def clean_logs(url: str) -> None:
    """If the URL has secrets, keep them out of the logs of the imported libraries that may open it."""
    if without_secrets(url) != url:
        for name in list(logging.root.manager.loggerDict):  # a logger's filter does not reach its children
            if name.partition(".")[0] in _TRANSPORTS:
                logging.getLogger(name).addFilter(_clean_record)


def clean_error(error: BaseException | None) -> None:
    """Take the secrets out of another library's error and its causes, which a traceback prints too."""
    while error is not None:
        error.args = tuple(each if _clean(each) == str(each) else _clean(each) for each in error.args)
        if isinstance(error, OSError) and error.filename is not None:
            error.filename = _clean(error.filename)
        error = error.__cause__ or error.__context__


def _has_valid_host(url: str) -> bool:
    """Otherwise the start of the password is taken for a port, and quoted as one."""
    try:
        return urllib.parse.urlsplit(url).port != 0
    except ValueError:
        return False


def _clean_record(record: logging.LogRecord) -> bool:
    if (clean := _clean(message := record.getMessage())) != message:
        record.msg, record.args = clean, ()
    return True


def _clean(text: object) -> str:
    return _BARE_QUERY.sub(r"\1...", without_secrets(str(text)))
