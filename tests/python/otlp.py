"""Decodes OTLP requests with OpenTelemetry's own packages, and prints their spans as JSON.

Standard input has a list of request bodies, and a list of `traceparent` headers.
"""

import base64
import json
import sys

from google.protobuf.json_format import ParseDict
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

IDS = ("traceId", "spanId", "parentSpanId")


def with_bytes(fields):
    """OTLP's JSON differs from protobuf's only in that ids are hex."""
    ids = {name: bytes.fromhex(fields[name]) for name in IDS if name in fields}
    return fields | {name: base64.b64encode(it).decode() for name, it in ids.items()}


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(it) for it in value.array_value.values]
    return getattr(value, kind)


def spans(body):
    fields = json.loads(body, object_hook=with_bytes)
    for group in ParseDict(fields, ExportTraceServiceRequest()).resource_spans:
        for span in (span for scope in group.scope_spans for span in scope.spans):
            attributes = [*group.resource.attributes, *span.attributes]
            yield {
                "name": span.name,
                "kind": Span.SpanKind.Name(span.kind),
                "isError": span.status.code == Status.STATUS_CODE_ERROR,
                "trace": span.trace_id.hex(),
                "id": span.span_id.hex(),
                "parent": span.parent_span_id.hex(),
                "from": span.start_time_unix_nano // 10**6,
                "to": span.end_time_unix_nano // 10**6,
                "attributes": {it.key: plain(it.value) for it in attributes},
            }


def parent(header):
    extracted = TraceContextTextMapPropagator().extract({"traceparent": header})
    context = trace.get_current_span(extracted).get_span_context()
    return {"trace": f"{context.trace_id:032x}", "id": f"{context.span_id:016x}"}


bodies, headers = json.load(sys.stdin)
names = [it for name, it in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")]
decoded = [span for body in bodies for span in spans(body)]
json.dump({"spans": decoded, "parents": list(map(parent, headers)), "names": names}, sys.stdout)
