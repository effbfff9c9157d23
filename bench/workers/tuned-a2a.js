// The SDK copies the whole task at each update, so this joins deltas into frames as Stayline does.

import { server } from "./sdk-a2a.js";

export default server(25);
