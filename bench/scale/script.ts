// Each prompt tells the scripted model what to send, so the client knows what to expect.

export interface Order {
  tokens: number;
  /** How many times each token repeats its word. */
  repeats?: number;
  script?: keyof typeof WORDS;
  everyMs?: number;
  /** Each token is its number and the time that it left. */
  stamped?: boolean;
  /** A tool is called first, for a result of this size. */
  resultBytes?: number;
  /** This order is paid first, which is a write. */
  pays?: string;
}

const WORDS = {
  latin: [" the", " box", " has", " now", " got", " out"],
  other: ["荷物", " посылка", " الطرد", " पार्सल", "📦", " δέμα"],
};

export const SHORT: Order = { tokens: 5 };

export const promptFor = (order: Order): string => JSON.stringify(order);

/** Anything else, such as a request for a summary, gets a short answer. */
export const orderIn = (prompt: string): Order =>
  prompt.startsWith('{"tokens"') ? JSON.parse(prompt) : SHORT;

export function tokensOf({ tokens, repeats = 1, script = "latin" }: Order): string[] {
  const words = WORDS[script];
  return Array.from({ length: tokens }, (_, index) => words[index % words.length].repeat(repeats));
}

/** Milliseconds on a clock that all processes share. */
export const clock = (): number => Number(process.hrtime.bigint() / 1000n) / 1000;
