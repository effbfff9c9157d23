// The SDK as one who had profiled it would mount it: with the schema built once.

import { newSchema } from "./orders.js";
import { serve } from "./sdk.js";

const schema = newSchema();

export default serve(() => schema);
