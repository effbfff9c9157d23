import type { Grant } from "../protocols/wire.ts";
import { List } from "./list.ts";
import type { CallOptions } from "./options.ts";

export class Grants<Item = Grant> extends List<Item> {
  async revoke(toolName: string, options?: CallOptions): Promise<void> {
    await this.transport.json({ method: "DELETE", path: [...this.path, toolName] }, options);
  }
}
