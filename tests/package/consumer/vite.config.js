import { cloudflare } from "@cloudflare/vite-plugin";

export default {
  plugins: [cloudflare({ configPath: "worker.toml", inspectorPort: false, persistState: false })],
};
