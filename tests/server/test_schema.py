import json

from django.test import Client
from drf_spectacular.validation import validate_schema

from tests.rigs.routes import api_routes


def test_the_schema_is_valid_openapi_and_has_every_route():
    schema = json.loads(Client().get("/api/v1/openapi.json").content)
    validate_schema(schema)
    operations = {
        f"{method.upper()} {path.removeprefix('/api/v1/')}": operation
        for path, methods in schema["paths"].items()
        for method, operation in methods.items()
    }
    assert operations.keys() == api_routes().keys()
    assert len({operation["operationId"] for operation in operations.values()}) == len(operations)
    assert all(operation["summary"] for operation in operations.values())
    assert schema["components"]["schemas"]["WorkloadSpec"]["additionalProperties"] is False
