from django.urls import URLPattern, path, re_path
from django.views.generic import RedirectView
from ninja import NinjaAPI, Swagger
from ninja.errors import HttpError, ValidationError
from ninja.operation import Operation

from approvals.api import approvals, errors, reports, threads
from approvals.api.base import Bearer, ExactParser


class Api(NinjaAPI):
    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Generated clients name their methods after these."""
        return operation.view_func.__name__


api = Api(
    title="reviewdash",
    version="1",
    description="Start runs, read approvals and vote on them. A token acts as its user.",
    urls_namespace="api",
    auth=Bearer(),
    parser=ExactParser(),
    docs=Swagger(settings={"validatorUrl": None}),
)
for kind in (Exception, HttpError, ValidationError):
    api.add_exception_handler(kind, errors.answer)

api.add_router("", threads.router)
api.add_router("", approvals.router)
api.add_router("", reports.router)

operations, app_name, _ = api.urls
for operation in operations:
    assert isinstance(operation, URLPattern)
    operation.callback = errors.with_json_405(operation.callback)

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="api:openapi-view")),
    *operations,
    re_path("", errors.no_such_address),
]
