"""Blobs in an S3-compatible store. Importing this needs boto3."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import IO, Any
from urllib.parse import urlsplit

import boto3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.response import StreamingBody

from checkfarm_api.blobs.store import CHUNK_BYTES
from checkfarm_api.errors import StoreDown
from checkfarm_core.errors import CheckfarmError

_CONFIG = Config(
    signature_version="s3v4",
    connect_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 2},
    max_pool_connections=50,
    # Not every compatible store takes AWS's trailing checksums, and the lab hashes blobs itself.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)
# Otherwise boto3 signs for AWS's global host, which redirects a new bucket's requests, and
# refuses those of every region opened since 2019 (boto3#2187).
_REGIONAL = _CONFIG.merge(Config(s3={"addressing_style": "virtual"}))
_AWS_HOSTS = (".amazonaws.com", ".amazonaws.com.cn")


class S3Store:
    def __init__(self, url: str, public_endpoint: str | None) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").strip("/").partition("/")
        self._prefix = prefix and f"{prefix}/"
        self._prepared = False
        self._public_endpoint = public_endpoint
        try:
            # AWS's other SDKs, ECS and EKS use this name, which boto3 does not read.
            region = os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None
            self._session = boto3.Session(region_name=region)
            self._client = self._signer = self._session.client("s3", config=_CONFIG)
            host = urlsplit(public_endpoint or self._client.meta.endpoint_url).hostname or ""
            self._on_aws = host.endswith(_AWS_HOSTS)
            if public_endpoint or self._on_aws:
                self._sign_for(region)
        except (ValueError, BotoCoreError) as error:
            raise CheckfarmError(
                f"S3 cannot be set up: {error}. Check AWS_* and CHECKFARM_BLOB_PUBLIC_URL."
            ) from error

    def _sign_for(self, region: str | None) -> None:
        config = _REGIONAL if self._on_aws else _CONFIG
        self._signer = self._session.client(
            "s3", region, endpoint_url=self._public_endpoint or None, config=config
        )

    def prepare(self) -> None:
        with _translated():
            try:
                region = self._client.head_bucket(Bucket=self._bucket).get("BucketRegion")
                # boto3 follows a bucket to its region, but a worker with a signed URL cannot.
                if self._on_aws and region and region != self._signer.meta.region_name:
                    self._sign_for(region)
            except ClientError as error:
                if _code(error) not in ("404", "NoSuchBucket"):
                    raise
                self._create_bucket()
        self._prepared = True

    def _create_bucket(self) -> None:
        region = self._client.meta.region_name
        # S3 refuses to be told its default region.
        place: Any = {"CreateBucketConfiguration": {"LocationConstraint": region}}
        try:
            self._client.create_bucket(
                Bucket=self._bucket, **({} if region in ("us-east-1", "aws-global") else place)
            )
        except ClientError as error:
            if _code(error) not in ("BucketAlreadyOwnedByYou", "BucketAlreadyExists"):
                raise

    def put(self, key: str, content: IO[bytes]) -> None:
        if not self._prepared:
            self.prepare()
        with _translated():
            # One request costs half of what the transfer manager does.
            if len(head := content.read(CHUNK_BYTES)) < CHUNK_BYTES:
                self._client.put_object(Bucket=self._bucket, Key=self._prefix + key, Body=head)
                return
            content.seek(-len(head), os.SEEK_CUR)
            self._client.upload_fileobj(
                content, self._bucket, self._prefix + key, Config=TransferConfig(use_threads=False)
            )

    def read(self, key: str, part: range | None = None) -> Iterator[bytes] | None:
        only: Any = {"Range": f"bytes={part.start}-{part.stop - 1}"} if part else {}
        with _translated():
            try:
                found = self._client.get_object(Bucket=self._bucket, Key=self._prefix + key, **only)
            except ClientError as error:
                if _code(error) == "NoSuchKey":
                    return None
                raise
        return _chunks(found["Body"])

    def listing(self, folder: str) -> Iterator[tuple[str, datetime]]:
        pages = self._client.get_paginator("list_objects_v2")
        with _translated():
            for page in pages.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}{folder}/"):
                for found in page.get("Contents", ()):
                    yield found["Key"].removeprefix(self._prefix), found["LastModified"]

    def delete(self, key: str) -> None:
        with _translated():
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + key)

    def download_url(self, key: str, seconds: int) -> str:
        return self._signed("get_object", key, seconds)

    def upload_url(self, key: str, seconds: int) -> str:
        if not self._prepared:
            self.prepare()
        return self._signed("put_object", key, seconds)

    def _signed(self, operation: str, key: str, seconds: int) -> str:
        with _translated():
            target = {"Bucket": self._bucket, "Key": self._prefix + key}
            return self._signer.generate_presigned_url(operation, target, ExpiresIn=seconds)


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


def _chunks(body: StreamingBody) -> Iterator[bytes]:
    with _translated(), closing(body):
        yield from body.iter_chunks(CHUNK_BYTES)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError) as error:
        reason = _code(error) if isinstance(error, ClientError) else type(error).__name__
        if reason in ("403", "AccessDenied"):
            # Without the first, a missing key is a 403 too, so that is never taken for one.
            reason += ": it needs s3:ListBucket, GetObject, PutObject and DeleteObject"
        raise StoreDown(
            f"The lab cannot use its S3 store ({reason}). Try again, or have its operator "
            "check CHECKFARM_BLOB_URL and the AWS_* settings."
        ) from error
