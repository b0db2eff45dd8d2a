"""Listing and reading one bucket. A failure is `Unreachable` or `Changed`, and never the data's fault."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from botocore import UNSIGNED, exceptions
from botocore.parsers import ResponseParserError
from urllib3.exceptions import HTTPError

from troth.base.errors import TrothError, Unreachable
from troth.engines.files.datafile import Object, changed
from troth.engines.files.store.access import PARALLEL_REQUESTS, Location

_PART = 16 << 20
_TAIL = 64 << 10
"""Enough for most Parquet footers, which are read several times."""
_MOST_TAILS = 2000
_CUT_OFF = (exceptions.ResponseStreamingError, exceptions.IncompleteReadError, HTTPError)
_BAD_KEYS = ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "ExpiredToken", "InvalidSecurity")
_WRONG_REGION = ("PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException")
_NOT_THE_API = "Check the server's `endpointUrl`. It may name the store's console, and not its API."


class Denied(Unreachable):
    """The credentials lack a right."""


class NoAnswer(Unreachable):
    """The store does not answer, so no other bucket of it is worth waiting for."""


class Bucket:
    """A bucket as one snapshot sees it. Downloads go into that snapshot's folder."""

    def __init__(self, location: Location, client: Any, new_path: Callable[[Object], Path]) -> None:
        self.url = f"{location.scheme}://{location.bucket}"
        self.copies: dict[Object, Path] = {}
        self._location, self._client, self._new_path = location, client, new_path
        self._tails: dict[Object, bytes] = {}

    def list(self, prefix: str, most: int | None = None) -> Iterator[Object]:
        """The objects below a prefix, in the order of their keys."""
        request = {"Bucket": self._location.bucket, "Prefix": prefix}
        paging = {"MaxItems": most, "PageSize": most} if most else {}
        with self._asking("list", prefix):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(**request, PaginationConfig=paging):
                if "IsTruncated" not in page:  # any web page would otherwise pass for an empty bucket
                    raise ResponseParserError
                for entry in page.get("Contents", ()):
                    yield Object(self, entry["Key"], entry["Size"], entry.get("ETag", ""), _seconds(entry))

    def get(self, key: str) -> Object | None:
        """One object. It asks for no list, which credentials for a single object may not see."""
        try:
            with self._asking("read", key, absence_is_news=True):
                head = self._client.head_object(Bucket=self._location.bucket, Key=key)
        except FileNotFoundError:
            return None
        return Object(self, key, head["ContentLength"], head.get("ETag", ""), _seconds(head))

    def read(self, object: Object, start: int, end: int) -> bytes:
        tail = max(object.size - _TAIL, 0)
        if start < tail or (object not in self._tails and len(self._tails) >= _MOST_TAILS):
            return self._range(object, start, end)
        if object not in self._tails:
            self._tails[object] = self._range(object, tail, object.size)
        return self._tails[object][start - tail : end - tail]

    def download(self, object: Object) -> Path:
        if object not in self.copies:
            path = self._new_path(object)
            with path.open("wb") as copy:
                for start in range(0, object.size, _PART):
                    copy.write(self._range(object, start, min(start + _PART, object.size)))
            self.copies[object] = path
        return self.copies[object]

    def download_all(self, objects: Iterable[Object]) -> None:
        _at_once(self.download, objects)

    def fetch_footers(self, objects: Iterable[Object]) -> None:
        _at_once(lambda each: self.read(each, each.size, each.size), objects)

    def _range(self, object: Object, start: int, end: int) -> bytes:
        if start >= end:
            return b""
        request = {"Bucket": self._location.bucket, "Key": object.key, "Range": f"bytes={start}-{end - 1}"}
        if object.etag:  # or two queries could judge two versions
            request["IfMatch"] = object.etag
        with self._asking("read", object.key):
            try:
                data: bytes = self._client.get_object(**request)["Body"].read()
            except _CUT_OFF:  # the client itself tries again only until a body begins
                data = self._client.get_object(**request)["Body"].read()
        if len(data) != end - start:
            raise Unreachable(f"{self._host} sent another part of {object} than was asked for.")
        return data

    @property
    def _host(self) -> str:
        return self._location.access.endpoint or self._location.access.host

    @contextmanager
    def _asking(self, verb: str, key: str, absence_is_news: bool = False) -> Iterator[None]:
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response.get("Error", {}).get("Code", "")
            if absence_is_news and code == "404":
                raise FileNotFoundError(key) from None
            raise self._refusal(code, verb, f"{self.url}/{key}") from None
        except exceptions.SSLError:
            hint = (
                "For a private certificate authority set AWS_CA_BUNDLE. For a store without TLS, use http://."
            )
            raise NoAnswer(f"No secure connection to {self._host} could be made.", hint) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError, *_CUT_OFF):
            hint = "Check that it is up, and the server's `endpointUrl`. A proxy is read from HTTPS_PROXY."
            raise NoAnswer(
                f"{self._host} did not answer a request to {verb} {self.url}/{key}.", hint
            ) from None
        except ResponseParserError:
            raise Unreachable(f"{self._host} does not answer as an S3 server.", _NOT_THE_API) from None
        except exceptions.BotoCoreError as error:  # such as a single sign-on that has expired
            raise Unreachable(f"Cannot {verb} {self.url}/{key}: {' '.join(str(error).split())}") from None

    def _refusal(self, code: str, verb: str, url: str) -> TrothError:
        """The error for a store's refusal. It has only the code, as the text can quote the key."""
        variables = " and ".join(self._location.access.variables)
        if code == "NoSuchBucket":
            return Unreachable(f"{self._host} has no bucket {self._location.bucket}.", "Check its name.")
        if code in _BAD_KEYS:
            return Unreachable(f"{self._host} refused the credentials ({code}).", f"Check {variables}.")
        if code in ("AccessDenied", "403", "401"):
            if self._client.meta.config.signature_version is UNSIGNED:
                return Denied(f"No credentials were found, and {url} is not public.", f"Set {variables}.")
            hint = "They need s3:ListBucket and s3:GetObject, or the like."
            return Denied(f"The credentials may not {verb} {url}.", hint)
        if code in _WRONG_REGION:
            return Unreachable(f"{self.url} is in another region ({code}).", "Set DATACONTRACT_S3_REGION.")
        if verb == "read" and code in ("PreconditionFailed", "NoSuchKey", "InvalidRange"):
            return changed(url)
        message = f"{self._host} answered a request to {verb} {url} with the error {code}."
        return Unreachable(message, _NOT_THE_API if code.isdigit() else None)


def _at_once(action: Callable[[Object], object], objects: Iterable[Object]) -> None:
    """A request spends its time waiting, so many are made together."""
    pool = ThreadPoolExecutor(PARALLEL_REQUESTS)
    try:
        list(pool.map(action, objects))
    finally:
        pool.shutdown(cancel_futures=True)


def _seconds(listed: Mapping[str, Any]) -> float:
    """When an object was written. If a store does not say, that is the future, which proves nothing."""
    return float(listed["LastModified"].timestamp()) if "LastModified" in listed else math.inf
