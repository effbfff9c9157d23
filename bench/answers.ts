const VOCABULARY = [" the", " parcel", " left", " our", " depot", " on", " Monday", ","];

const tokens = (count: number) =>
  Array.from({ length: count }, (_, index) => VOCABULARY[index % VOCABULARY.length]);

/** What the model says to each prompt. The client holds every peer to the same text. */
export const ANSWERS = {
  short: { tokens: tokens(5), everyMs: 0 },
  long: { tokens: tokens(400), everyMs: 0 },
  paced: { tokens: tokens(400), everyMs: 12 },
};

export type Prompt = keyof typeof ANSWERS;
