import type { VNode } from "preact";
import { briefMoment, duration, moment } from "../format.ts";
import { useNow } from "../hooks.ts";

export function Time({ at }: { at: number }): VNode {
  return (
    <time dateTime={new Date(at).toISOString()} title={moment(at)}>
      {briefMoment(at)}
    </time>
  );
}

export function TimeLeft({ until }: { until: number }): VNode {
  const left = until - useNow();
  return (
    <span class="time-left" role="timer" title={`Until ${moment(until)}`}>
      {left > 0 ? `${duration(left)} left` : "Time is up"}
    </span>
  );
}
