// Written by `delta hooks install`, which replaces any edit. `delta hooks remove` deletes it.
// opencode has no command hooks, so this plugin passes its events to `delta hook opencode`.
import { execFile } from "node:child_process";

const SECONDS = $timeouts;
// Delta needs to see every other tool, since those of MCP servers can have any name.
const READING_TOOLS = new Set(["read", "glob", "grep", "list", "webfetch", "websearch"]);

// These outlive one instance of the plugin, which opencode starts anew after `dispose`.
const sessions = new Map();
const reviews = new Set();
/** Leaves a mark where Delta has worked before, so that it reviews later what it has missed. */
const NOTE_MISSED_HOOK = 'date +%s >>"$(git rev-parse --git-dir)/delta-agent/missed"';
let closing = false;

/** Returns Delta's answer. A Delta that is missing, too old or too slow has no objection. */
function ask(payload) {
  return new Promise((resolve) => {
    const options = { timeout: SECONDS[payload.event] * 1000 };
    const child = execFile("delta-agent", ["hook", "opencode"], options, (error, output) => {
      if (error) execFile("sh", ["-c", NOTE_MISSED_HOOK], { cwd: payload.cwd }, () => {});
      try {
        resolve(JSON.parse(output) ?? {});
      } catch {
        resolve({});
      }
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  }).catch(() => ({}));
}

export const Delta = async ({ client, directory }) => {
  const headless = process.argv.slice(2).includes("run");

  /** What is known of a session. A subagent's work belongs to the session that started it. */
  async function findSession(id) {
    if (!sessions.has(id)) {
      const parent = (await client.session.get({ path: { id } }).catch(() => {}))?.data?.parentID;
      const found = parent ? await findSession(parent) : { id };
      sessions.set(id, sessions.get(id) ?? found);
    }
    return sessions.get(id);
  }

  async function send(event, session, fields) {
    const answer = await ask({ event, session_id: session.id, cwd: directory, ...fields });
    if (answer.message && headless) {
      process.stderr.write(`${answer.message}\n`);
    } else if (answer.message) {
      const body = { message: answer.message, variant: "info", duration: 10000 };
      client.tui.showToast({ body }).catch(() => {});
    }
    return answer;
  }

  async function sendCall(event, { tool, sessionID, callID }, fields) {
    if (READING_TOOLS.has(tool)) return {};
    return send(event, await findSession(sessionID), { tool, call_id: callID, ...fields });
  }

  /** Has a finished turn reviewed, and sends the agent back for as long as Delta objects. */
  async function review(session) {
    while (session.working) {
      session.working = false;
      const { reply, aborted } = session;
      const { block } = await send("stop", session, { reply, aborted });
      // If the user has begun another turn meanwhile, the end of that turn is reviewed instead.
      if (!block || session.working) return;
      const body = { ...session.settings, parts: [{ type: "text", text: block }] };
      await client.session.prompt({ path: { id: session.id }, body });
    }
  }

  /** Starts a review once the session's earlier ones are over, if it is still idle by then. */
  function queueReview(session) {
    const turn = session.turn;
    const queued = Promise.resolve(session.queue)
      .then(() => session.turn === turn && review(session))
      .catch(() => {})
      .finally(() => reviews.delete(queued));
    reviews.add((session.queue = queued));
  }

  return {
    async "chat.message"({ sessionID }, { message, parts }) {
      const session = await findSession(sessionID);
      if (session.id !== sessionID) return;
      const settings = { agent: message.agent, model: message.model };
      Object.assign(session, { settings, turn: message.id, working: true, aborted: false, reply: "" });
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      session.context = (await send("prompt", session, { prompt })).context ?? session.context;
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      const context = sessions.get(sessionID)?.context;
      if (context) system.push(context);
    },

    async "experimental.text.complete"({ sessionID }, { text }) {
      const session = sessions.get(sessionID);
      if (session?.id === sessionID) session.reply = text;
    },

    async "tool.execute.before"(call, { args }) {
      const { deny } = await sendCall("before", call, { args });
      if (deny) throw new Error(deny);
    },

    async "tool.execute.after"(call, result) {
      const [output, exit_code] = [result?.output, result?.metadata?.exit];
      const { context } = await sendCall("after", call, { args: call.args, output, exit_code });
      if (context && result) result.output = `${output ?? ""}\n\n${context}`;
    },

    async event({ event: { type, properties } }) {
      const id = properties?.sessionID;
      // `opencode run` refuses what would need a question, but has stopped listening by now.
      if (type === "permission.asked" && closing) {
        const path = { id, permissionID: properties.id };
        await client.postSessionIdPermissionsPermissionId({ path, body: { response: "reject" } });
      }
      const session = sessions.get(id);
      if (!session || session.id !== id) return;
      if (type === "session.error") session.aborted = true;
      if (type === "session.idle") queueReview(session);
    },

    // `opencode run` exits as soon as the session is idle, but it waits for this.
    async dispose() {
      const own = [...new Set(sessions.values())];
      if (headless) {
        closing = true;
        own.forEach(queueReview);
        while (reviews.size) await Promise.all(reviews);
      }
      await Promise.all(own.map((session) => send("end", session)));
    },
  };
};
