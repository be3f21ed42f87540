import { createHash } from "node:crypto";
import {
  type Attributes,
  DiagLogLevel,
  diag,
  ROOT_CONTEXT,
  type SpanContext,
  SpanStatusCode,
  TraceFlags,
  trace,
} from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import type { Attempt, Caller, RunHead } from "../../engine/run.ts";
import { maskOf } from "../../expressions/mask.ts";
import { attemptsJustEnded, runHasJustEnded } from "../../runtime/observer.ts";
import type { Needs } from "../../service/needs.ts";
import { unlessDefault } from "../../store/full-names.ts";

/** Spans past this many unsent ones are dropped. */
const MAX_QUEUED_SPANS = 20_000;
const MAX_ERROR_LENGTH = 1000;

/** Ids follow from the run's, so the servers that a run passes through agree on them. Attempt 0 is the run. */
function spanOf({ run, attempt }: Caller): SpanContext {
  const spanId = createHash("sha256").update(`${run} ${attempt}`).digest("hex").slice(0, 16);
  return { traceId: run.replaceAll("-", ""), spanId, traceFlags: TraceFlags.SAMPLED };
}

/** Sends a span for each run and attempt as it ends, where the `OTEL_` variables say. Gives what sends the rest. */
export function sendTraces(needs: Pick<Needs, "runs">, warn: (message: string) => void): () => Promise<void> {
  const ignore = (): void => {};
  diag.setLogger({ error: warn, warn, info: ignore, debug: ignore, verbose: ignore }, DiagLogLevel.WARN);
  let next: SpanContext;
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ "service.name": "baton" }).merge(detectResources({ detectors: [envDetector] })),
    idGenerator: { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId },
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter(), { maxQueueSize: MAX_QUEUED_SPANS })],
  });
  const tracer = provider.getTracer("baton");

  function send(head: RunHead, attempt: Attempt | undefined, more: Attributes): void {
    const { status, error, createdAt, endedAt = createdAt } = attempt ?? head;
    const [run, mask] = [head.id, maskOf(head.masks)];
    next = spanOf({ run, attempt: attempt?.seq ?? 0 });
    const within = attempt
      ? trace.setSpanContext(ROOT_CONTEXT, spanOf({ run, attempt: attempt.token.parent }))
      : ROOT_CONTEXT;
    const links = !attempt && head.parent ? [{ context: spanOf(head.parent) }] : [];
    const attributes = {
      "baton.run": run,
      "baton.namespace": unlessDefault(head.namespace),
      "baton.flow": head.flow,
      "baton.status": status,
      ...mask.json(more),
    };
    const span = tracer.startSpan(
      attempt?.task ?? head.flow,
      { startTime: new Date(createdAt), attributes, links },
      within,
    );
    if (status === "failed")
      span.setStatus({ code: SpanStatusCode.ERROR, message: mask.json(error)?.slice(0, MAX_ERROR_LENGTH) });
    span.end(new Date(endedAt));
  }

  needs.runs.observers.push({
    committed(changed) {
      for (const live of changed) {
        const { head } = live.run;
        for (const attempt of attemptsJustEnded(live)) {
          const { retries, job, worker } = attempt;
          send(head, attempt, { "baton.retries": retries, "baton.queue": job?.queue, "baton.worker": worker });
        }
        if (runHasJustEnded(live))
          send(head, undefined, { "baton.version": head.flowVersion, "baton.trigger": head.trigger });
      }
    },
  });
  return () => provider.shutdown().catch((error: unknown) => warn(`The last traces were not sent: ${error}`));
}
