// Makes valid images and PDFs of one colour and of any size, and reads their headers back.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";

export interface Shape {
  width?: number;
  height?: number;
  colour?: [red: number, green: number, blue: number];
  /** The file's exact length, at least 1,000. WebP's must be even. */
  bytes?: number;
  /** Repeated all through the file's padding, to find it by. A new one unless you say. */
  mark?: string;
}

type Bytes = Buffer<ArrayBuffer>;
type Piece = string | number[] | Uint8Array;

const join = (...pieces: Piece[]): Bytes =>
  Buffer.concat(
    pieces.map((it) => (typeof it === "string" ? Buffer.from(it, "latin1") : Buffer.from(it))),
  );

const little = (value: number, bytes: number): number[] =>
  Array.from({ length: bytes }, (_, at) => (value >>> (8 * at)) & 0xff);
const big = (value: number, bytes: number): number[] => little(value, bytes).reverse();
const binary = (value: number, bits: number): string => value.toString(2).padStart(bits, "0");
const reversed = (bits: string): string => [...bits].reverse().join("");
const octets = (bits: string): string[] => bits.match(/.{1,8}/g) ?? [];

/** `make` is given a source of padding, and how many bytes of the file that must fill. */
function format<More>(
  make: (
    shape: Required<Omit<Shape, "bytes" | "mark">> & Partial<More>,
    padding: (bytes: number) => Bytes,
  ) => [before: Bytes, fill: (room: number) => Bytes, after: Bytes],
) {
  return ({ bytes = 2000, mark = randomUUID(), ...shape }: Shape & Partial<More> = {}): Bytes => {
    const whole = { width: 64, height: 48, colour: [220, 20, 20], ...shape };
    const [before, fill, after] = make(whole as never, (length) => Buffer.alloc(length, mark));
    const room = bytes - before.length - after.length;
    assert(room > 100, `This file needs more than ${bytes} bytes`);
    const file = join(before, fill(room), after);
    assert.equal(file.length, bytes);
    return file;
  };
}

/** Splits `room` into even lengths of at most `most`. */
function shares(room: number, most: number): number[] {
  const count = Math.ceil(room / most);
  return Array.from({ length: count }, (_, at) => Math.floor((room + at) / count));
}

export const png = format(({ width, height, colour }, padding) => {
  const chunk = (type: string, data: Piece) =>
    join(big(data.length, 4), type, data, big(crc32(join(type, data)), 4));
  // One bit a pixel, from a palette of one.
  const rows = Buffer.alloc((1 + Math.ceil(width / 8)) * height);
  return [
    join(
      "\x89PNG\r\n\x1a\n",
      chunk("IHDR", join(big(width, 4), big(height, 4), [1, 3, 0, 0, 0])),
      chunk("PLTE", colour),
      chunk("IDAT", deflateSync(rows)),
    ),
    (room) => chunk("paDd", padding(room - 12)),
    chunk("IEND", []),
  ];
});

/** `preamble` is how many bytes come before the dimensions, as a camera's metadata does. */
export const jpeg = format<{ preamble: number }>((shape, padding) => {
  const { width, height, colour, preamble = 0 } = shape;
  const segment = (marker: number, data: Piece) =>
    join([0xff, marker], big(data.length + 2, 2), data);
  const comments = (room: number) =>
    Buffer.concat(shares(room, 65_000).map((length) => segment(0xfe, padding(length - 4))));

  const [red, , blue] = colour;
  const luma = 0.299 * red + 0.587 * colour[1] + 0.114 * blue;
  const levels = [luma - 128, (blue - luma) / 1.772, (red - luma) / 1.402].map(Math.round);
  // A block is its level's size in four bits, the level less the last block's, and an end mark.
  const block = (level: number) => {
    const size = 32 - Math.clz32(Math.abs(level));
    const value = size ? binary(level < 0 ? level + 2 ** size - 1 : level, size) : "";
    return `${binary(size, 4)}${value}0`;
  };
  const rest = 3 * (Math.ceil(width / 8) * Math.ceil(height / 8) - 1);
  const scan = octets(levels.map(block).join("") + block(0).repeat(rest))
    .map((bits) => Number.parseInt(bits.padEnd(8, "1"), 2))
    .flatMap((byte) => (byte === 0xff ? [byte, 0] : [byte]));
  const table = (id: number, bits: number, codes: number) =>
    join(
      [id],
      Array.from({ length: 16 }, (_, at) => (at + 1 === bits ? codes : 0)),
      Array.from({ length: codes }, (_, at) => at),
    );
  const planes = [3, 1, 0x11, 0, 2, 0x11, 0, 3, 0x11, 0];
  return [
    join(
      [0xff, 0xd8],
      segment(0xe0, join("JFIF\0", [1, 1, 0, 0, 1, 0, 1, 0, 0])),
      comments(preamble),
      segment(0xdb, join([0], Buffer.alloc(64, 8))),
      segment(0xc0, join([8], big(height, 2), big(width, 2), planes)),
      segment(0xc4, join(table(0x00, 4, 12), table(0x10, 1, 1))),
    ),
    comments,
    join(segment(0xda, [3, 1, 0, 2, 0, 3, 0, 0, 63, 0]), scan, [0xff, 0xd9]),
  ];
});

/** Each frame is one pixel, on a background of the same colour. */
export const gif = format<{ frames: number }>(({ width, height, colour, frames = 1 }, padding) => {
  const delay = [0x21, 0xf9, 4, 0, 10, 0, 0, 0];
  const frame = [...delay, 0x2c, 0, 0, 0, 0, 1, 0, 1, 0, 0, 2, 2, 0x44, 0x01, 0];
  const loop = frames > 1 ? "\x21\xff\x0bNETSCAPE2.0\x03\x01\0\0\0" : "";
  const screen = join(little(width, 2), little(height, 2), [0x80, 0, 0], colour, colour);
  const blocks = (room: number) =>
    Buffer.concat(shares(room, 256).map((length) => join([length - 1], padding(length - 1))));
  return [
    join("GIF89a", screen, loop, ...Array(frames).fill(frame)),
    (room) => join([0x21, 0xfe], blocks(room - 3), [0]),
    join([0x3b]),
  ];
});

/** Lossless. Each of its five codes has one symbol, so that a pixel takes no bits. */
export function webp(shape: Shape = {}): Bytes {
  const file = format(({ width, height, colour: [red, green, blue] }, padding) => {
    const chunk = (type: string, data: Piece) =>
      join(type, little(data.length, 4), data, data.length % 2 ? [0] : []);
    const low = (value: number, bits: number) => reversed(binary(value, bits));
    const codes = [green, red, blue, 255, 0].map((symbol) => `101${low(symbol, 8)}`);
    const bits = `${low(0x2f, 8)}${low(width - 1, 14)}${low(height - 1, 14)}0000000${codes.join("")}`;
    const pixels = octets(bits).map((it) => Number.parseInt(reversed(it), 2));
    const canvas = join([0, 0, 0, 0], little(width - 1, 3), little(height - 1, 3));
    return [
      join("RIFF\0\0\0\0WEBP", chunk("VP8X", canvas), chunk("VP8L", pixels)),
      (room) => chunk("PADD", padding(room - 8)),
      join(),
    ];
  })(shape);
  file.writeUInt32LE(file.length - 8, 4);
  return file;
}

export const pdf = format<{ pages: number }>(({ width, height, colour, pages = 1 }, padding) => {
  const paint = `${colour.map((it) => (it / 255).toFixed(3)).join(" ")} rg 0 0 ${width} ${height} re f`;
  const kids = Array.from({ length: pages }, (_, at) => `${at + 4} 0 R`);
  const objects = [
    "<< /Type /Catalog /Pages 2 0 R >>",
    `<< /Type /Pages /Count ${pages} /Kids [${kids.join(" ")}] /MediaBox [0 0 ${width} ${height}] >>`,
    `<< /Length ${paint.length} >>\nstream\n${paint}\nendstream`,
    ...kids.map(() => "<< /Type /Page /Parent 2 0 R /Resources << >> /Contents 3 0 R >>"),
  ];
  let body = "%PDF-1.4\n%\xe2\xe3\xcf\xd3\n";
  let table = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`;
  for (const [at, object] of objects.entries()) {
    table += `${`${body.length}`.padStart(10, "0")} 00000 n \n`;
    body += `${at + 1} 0 obj\n${object}\nendobj\n`;
  }
  const trailer = `trailer\n<< /Size ${objects.length + 1} /Root 1 0 R >>\nstartxref\n`;
  const ending = (offset: number) => `${table}${trailer}${`${offset}`.padStart(10, "0")}\n%%EOF\n`;
  const fill = (room: number) => {
    const comment = join("%", padding(room - ending(0).length - 2), "\n");
    return join(comment, ending(body.length + comment.length));
  };
  return [join(body), fill, join()];
});

/** What a provider finds when it opens a file. */
export interface Found {
  mediaType: string;
  width?: number;
  height?: number;
  /** A PDF's pages, or a GIF's frames. */
  pages?: number;
}

/** Reads the files that this module makes, and most others of their types. */
export function inspect(file: Buffer): Found | undefined {
  const has = (text: string, at = 0) => file.toString("latin1", at, at + text.length) === text;
  const count = (pattern: RegExp) => file.toString("latin1").match(pattern)?.length ?? 1;
  const image = (type: string, width: number, height: number) => ({
    mediaType: `image/${type}`,
    width,
    height,
  });
  if (file.length < 30) return undefined;
  if (has("%PDF-")) return { mediaType: "application/pdf", pages: count(/\/Type\s*\/Page\b/g) };
  if (has("\x89PNG\r\n\x1a\n")) return image("png", file.readUInt32BE(16), file.readUInt32BE(20));
  if (has("GIF8")) {
    return { ...image("gif", file.readUInt16LE(6), file.readUInt16LE(8)), pages: count(/!\xf9/g) };
  }
  if (has("WEBPVP8X", 8)) {
    return image("webp", file.readUIntLE(24, 3) + 1, file.readUIntLE(27, 3) + 1);
  }
  if (has("WEBP", 8)) return { mediaType: "image/webp" };
  if (!has("\xff\xd8")) return undefined;
  for (let at = 2; at + 9 <= file.length; at += 2 + file.readUInt16BE(at + 2)) {
    if (file[at + 1] < 0xc0 || file[at + 1] > 0xc2) continue;
    return image("jpeg", file.readUInt16BE(at + 7), file.readUInt16BE(at + 5));
  }
  return undefined;
}

export const dataUrl = (mediaType: string, file: Uint8Array): string =>
  `data:${mediaType};base64,${Buffer.from(file).toString("base64")}`;
