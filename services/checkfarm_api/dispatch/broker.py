"""All that the API knows of Celery. A message is only a hint: the offer's row is the truth."""

from typing import Any

from celery import Celery

from checkfarm_api.errors import MissingExtra, Unavailable
from checkfarm_core.errors import CheckfarmError
from checkfarm_core.wire.workers import RUN_TASK


def queue_of(worker_id: str) -> str:
    return f"checkfarm.worker.{worker_id}"


class _App(Celery):
    """Celery's own prefers the CELERY_* variables of any other program to its settings."""

    backend_cls = "disabled"

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(self.conf["broker_write_url"], **options)


class Broker:
    def __init__(self, url: str) -> None:
        scheme = url.partition("://")[0]
        if scheme not in ("memory", "redis", "rediss", "redis+socket"):
            raise CheckfarmError("CHECKFARM_BROKER_URL must be like redis://host:6379/0.")
        if scheme != "memory":
            try:
                import redis  # noqa: F401
            except ImportError as error:
                raise MissingExtra("A Redis broker", "redis", "server") from error
        self._celery = _App("checkfarm", set_as_current=False)
        self._celery.conf.update(
            broker_write_url=url,
            # kombu would accept any certificate. The URL's own `ssl_*` options come before this.
            broker_use_ssl=scheme == "rediss" and {"ssl_cert_reqs": "required"},
            task_serializer="json",
            task_ignore_result=True,
            # An unclaimed offer is published again, so waiting here would only stall dispatch.
            task_publish_retry=False,
            broker_transport_options={
                "max_retries": 0,
                "socket_connect_timeout": 2,
                "socket_timeout": 2,
            },
        )

    def publish(self, worker_id: str, task_id: str, device_key: str) -> None:
        try:
            self._celery.send_task(
                RUN_TASK, [task_id, device_key], queue=queue_of(worker_id), ignore_result=True
            )
        except Exception as error:  # kombu lets each transport's own errors through.
            raise _unreachable(error) from error

    def check(self) -> None:
        try:
            with self._celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception as error:
            raise _unreachable(error) from error

    def close(self) -> None:
        self._celery.close()


def _unreachable(error: Exception) -> Unavailable:
    return Unavailable(f"The lab cannot reach its broker ({type(error).__name__}).")
