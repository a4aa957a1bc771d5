"""Runs programs in an AWS Lambda function, whose side is `integrations.lambda_handler`."""

from pytest_codeexec.backends import Backend
from pytest_codeexec.errors import InputError
from pytest_codeexec.model import Settings


def pytest_codeexec_backend(settings: Settings) -> Backend | None:
    """Make the backend `lambda:FUNCTION`."""
    kind, _, function = settings.backend.partition(":")
    if kind != "lambda":
        return None
    if not function:
        raise InputError("the backend `lambda` needs a function's name or ARN: lambda:FUNCTION")
    try:
        from pytest_codeexec.backends.aws_lambda.client import LambdaBackend
    except ModuleNotFoundError as error:
        raise InputError(f"{error}: pip install boto3") from None
    return LambdaBackend(function, settings)
