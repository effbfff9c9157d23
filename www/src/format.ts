const DATE_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

export const dateTime = (at: number): string => DATE_TIME.format(at);

/** The time of day, after the date unless that is today. */
export function briefDateTime(at: number): string {
  const isToday = new Date(at).toDateString() === new Date().toDateString();
  return isToday ? CLOCK.format(at) : `${DAY.format(at)}, ${CLOCK.format(at)}`;
}

export function duration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.max(0, ms)} ms`;
  if (seconds < 10) return `${(ms / 1000).toFixed(1)} s`;
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return `${minutes} min ${seconds % 60} s`;
  if (hours < 48) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} days`;
}

const UNITS = { day: 86_400_000, hour: 3_600_000, minute: 60_000, second: 1000 };

/** A quota's window, in the largest unit that it has more than one of: "24 hours", "7 days". */
export function period(ms: number): string {
  const fit = Object.entries(UNITS).find(([, each]) => ms > each && ms % each === 0);
  return fit ? `${(ms / fit[1]).toLocaleString()} ${fit[0]}s` : duration(ms);
}

/** A turn often costs less than a cent, so a small sum keeps two digits of its own. */
export function dollars(microdollars: number): string {
  const isSmall = microdollars > 0 && microdollars < 10_000;
  return (microdollars / 1e6).toLocaleString(undefined, {
    style: "currency",
    currency: "USD",
    maximumSignificantDigits: isSmall ? 2 : undefined,
  });
}

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 1000 * 1024) return `${Math.round(bytes / 1024)} KiB`;
  return `${(bytes / 1024 ** 2).toFixed(1)} MiB`;
}

/** Our errors are clauses, which a person should get as sentences. */
export function sentence(clause: string): string {
  return clause
    .replace(/^[a-z]+\b/, (it) => it[0]?.toUpperCase() + it.slice(1))
    .replace(/\.?$/, ".");
}
