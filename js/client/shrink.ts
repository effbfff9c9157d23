import { isImage } from "./files.ts";

/** What every provider takes, however many images a request has. */
const MAX_SIDE = 2000;
const MAX_BYTES = 3_750_000;

/** Not GIF or TIFF, whose other frames and pages a canvas would lose. */
const STILL = /^image\/(jpeg|png|webp|avif|bmp|hei[cf])$/;

/**
 * Fits a photo to what models take: upright, within 2,000 px and 3.75 MB, as a JPEG, or as a PNG if
 * it has transparency. It gives `file` itself if that fits already, or cannot be decoded here.
 */
export async function shrinkImage(file: File): Promise<File> {
  if (!STILL.test(file.type)) return file;
  let image: ImageBitmap | undefined;
  try {
    // Decoding applies the EXIF orientation.
    image = await createImageBitmap(file);
    const side = Math.max(image.width, image.height);
    if (side <= MAX_SIDE && file.size <= MAX_BYTES && isImage(file.type)) return file;
    for (let scale = Math.min(1, MAX_SIDE / side); ; scale *= 0.75) {
      const blob = await encode(image, scale);
      if (blob.size <= MAX_BYTES) return new File([blob], nameOf(file, blob), { type: blob.type });
    }
  } catch {
    return file;
  } finally {
    image?.close();
  }
}

function encode(image: ImageBitmap, scale: number): Promise<Blob> {
  const scaled = (side: number): number => Math.max(1, Math.round(side * scale));
  const [width, height] = [scaled(image.width), scaled(image.height)];
  const canvas = new OffscreenCanvas(width, height);
  const context = canvas.getContext("2d") as OffscreenCanvasRenderingContext2D;
  context.imageSmoothingQuality = "high";
  context.drawImage(image, 0, 0, width, height);
  const type = isOpaque(context.getImageData(0, 0, width, height)) ? "image/jpeg" : "image/png";
  return canvas.convertToBlob({ type, quality: 0.85 });
}

function isOpaque({ data }: ImageData): boolean {
  for (let alpha = 3; alpha < data.length; alpha += 4) if (data[alpha] !== 255) return false;
  return true;
}

function nameOf({ name, type }: File, shrunk: Blob): string {
  if (shrunk.type === type) return name;
  return name.replace(/\.\w+$/, "") + (shrunk.type === "image/png" ? ".png" : ".jpg");
}
