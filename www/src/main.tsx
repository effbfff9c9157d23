import { render } from "preact";
import { App } from "./app.tsx";
import { takeTokenFromAddress } from "./token.ts";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/chat.css";
import "./styles/files.css";
import "./styles/terms.css";
import "./styles/inbox.css";
import "./styles/screens.css";
import "./styles/usage.css";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);

// The headers forbid framing, but a copy of these files may be served without them.
render(top === self ? <App /> : <p>Open the console in a tab of its own.</p>, document.body);
