"""Values and failures as they come out of Temporal: written down, and read as the type that is asked for."""

from typing import Any

from temporalio.api.failure.v1 import Failure
from temporalio.converter import DataConverter

_CONVERTER = DataConverter.default


def passed(value: object, type_: Any) -> Any:
    payloads = _CONVERTER.payload_converter.to_payloads([value])
    return _CONVERTER.payload_converter.from_payloads(payloads, [type_] if type_ else None)[0]


def written(error: BaseException) -> Failure:
    _CONVERTER.failure_converter.to_failure(error, _CONVERTER.payload_converter, failure := Failure())
    return failure


def read(failure: Failure) -> BaseException:
    return _CONVERTER.failure_converter.from_failure(failure, _CONVERTER.payload_converter)
