"""The routes."""

import asyncio
from collections.abc import Sequence
from functools import partial
from http import HTTPStatus
from importlib.metadata import version as package_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from gencner.entities import Entity, Result
from gencner.extraction.options import Options
from gencner.server import schemas
from gencner.server.errors import RETRY_SECONDS
from gencner.server.gate import Gate, has_key, require_json
from gencner.server.page import add_page
from gencner.server.responses import EXPECTED_ERRORS, AsciiJson, respond_to_error
from gencner.server.service import Answer, Service

VERSION_HEADER = "Gencner-Version"

_REFUSALS = {
    401: "The API key is missing or wrong.",
    408: "The body arrived too slowly.",
    413: "The body is over the size limit.",
    415: "The body is not marked as JSON.",
    422: "The body is malformed or over a limit, names an unknown label, or stalls a task's pattern.",
    429: "The queue is full. Retry-After says how long to wait.",
    503: "The models are loading, or the engine is down. Retry-After says how long to wait.",
}

extraction, reports, health_checks = APIRouter(), APIRouter(), APIRouter()


def create_app(service: Service) -> FastAPI:
    app = FastAPI(
        title="gencner",
        summary="Entity extraction that learns new types one at a time.",
        version=package_version("gencner"),
        docs_url=None,  # FastAPI's own pages load their scripts from a CDN
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(EXPECTED_ERRORS, respond_to_error),
    )
    app.state.service = service
    app.add_middleware(Gate, service=service)
    # The gate checks the key. This only says so in /openapi.json.
    declared = [Depends(HTTPBearer(auto_error=False))] if service.settings.api_key else []
    app.include_router(
        extraction, dependencies=[*declared, Depends(require_json)], responses=_refusals(*_REFUSALS)
    )
    app.include_router(reports, dependencies=declared, responses=_refusals(401))
    app.include_router(health_checks)
    add_page(app, service)
    return app


def _refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": schemas.Error, "description": _REFUSALS[status]} for status in statuses}


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


@extraction.post("/v1/extract", response_model=schemas.ExtractResponse)
async def extract(body: schemas.ExtractRequest, request: Request, service: TheService) -> Response:
    """Find the entities in texts."""
    labels = None if body.labels is None else tuple(body.labels)
    mode = body.mode or service.settings.mode
    options = Options(mode, labels, body.threshold, body.nested, service.settings.budget, tuple(body.find))
    return await _extract_while_wanted(request, service, body.texts, options, partial(_as_records, body))


@extraction.post(
    "/v1/token-classification",
    response_model=list[schemas.EntityGroup] | list[list[schemas.EntityGroup]],
)
async def token_classification(
    body: schemas.TokenClassificationRequest, request: Request, service: TheService
) -> Response:
    """The same in Hugging Face's shape: a list of entities for one text, a list of lists for several."""
    texts = [body.inputs] if isinstance(body.inputs, str) else body.inputs
    options = Options(service.settings.mode, budget=service.settings.budget)
    return await _extract_while_wanted(request, service, texts, options, partial(_as_groups, body))


@reports.get("/v1/tasks", response_model=schemas.Tasks, responses=_refusals(503))
async def tasks(service: TheService) -> Response:
    """The tasks in service, as `gencner tasks --json` prints them."""
    manifest = service.version.manifest
    return AsciiJson(manifest.summary(), headers={VERSION_HEADER: str(manifest.version)})


@reports.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(service: TheService) -> Response:
    """Metrics in Prometheus's text format."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)


@health_checks.get(
    "/health",
    response_model=schemas.Health,
    responses={503: {"model": schemas.Health, "description": "Not ready."}},
)
async def readiness(request: Request, service: TheService) -> Response:
    """Whether to send requests here, and what is wrong."""
    health = service.health()
    if not has_key(request.headers, service.settings.api_key):  # the causes name paths and hosts
        health.problems = dict.fromkeys(health.problems, "Send the API key to see the cause.")
    if health.ready:
        return AsciiJson(health.model_dump())
    return AsciiJson(health.model_dump(), HTTPStatus.SERVICE_UNAVAILABLE, {"Retry-After": str(RETRY_SECONDS)})


@health_checks.get("/health/live")
async def liveness() -> schemas.Alive:
    """Whether the process answers at all. A restart would not mend what /health reports."""
    return schemas.Alive()


async def _extract_while_wanted(
    request: Request, service: Service, texts: Sequence[str], options: Options, answer: Answer[Response]
) -> Response:
    work = asyncio.ensure_future(service.extract(texts, options, answer))
    gone = asyncio.ensure_future(request.receive())  # after the body, only a disconnection can arrive
    try:
        await asyncio.wait((work, gone), return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        gone.cancel()


def _as_records(body: schemas.ExtractRequest, version: int, results: list[Result]) -> Response:
    records = [result.to_dict(explain=body.explain) for result in results]
    return AsciiJson({"version": version, "results": records}, headers={VERSION_HEADER: str(version)})


def _as_groups(body: schemas.TokenClassificationRequest, version: int, results: list[Result]) -> Response:
    ignored = set(body.parameters.ignore_labels or ())
    groups = [[_as_group(e) for e in result.entities if e.label not in ignored] for result in results]
    headers = {VERSION_HEADER: str(version)}
    if warnings := sum(len(result.warnings) for result in results):  # this shape has no place for them
        headers["Gencner-Warnings"] = str(warnings)
    return AsciiJson(groups[0] if isinstance(body.inputs, str) else groups, headers=headers)


def _as_group(entity: Entity) -> dict[str, Any]:
    fields = entity.to_dict()
    return {"entity_group": fields.pop("label"), "word": fields.pop("text"), **fields}
