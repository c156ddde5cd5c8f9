// Written by `delta hooks install claude --reviewer host`. `--reviewer key` takes it out.
//
// Wherever a review may be due, this mod runs Delta's hook, and has Claude Code's model answer the
// hook's requests. It does nothing in a project without Delta's hooks. If it fails, those hooks
// still run, and report the work as unreviewed.

const COMMAND = ["delta-agent", "hook", "claude"];

// The events that Delta has just answered here. Its command hooks skip these.
const answered = new Set();

async function digest(text) {
  const hash = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
  return Array.from(new Uint8Array(hash), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

async function answerRequest($, { ask, file }, secret, signal) {
  let result;
  try {
    result = await $.model.complete(ask, { signal });
  } catch (error) {
    result = { isAnswered: false, error: String(error) };
  }
  const body = JSON.stringify(result);
  const tag = await digest(secret + (await digest(secret + file + body)));
  await $.fs.write(file, tag + body);
}

// Returns Delta's answer to the event. It has `handled` only if Delta took the event.
async function runHook($, event, signal) {
  const secret = crypto.randomUUID();
  const input = JSON.stringify({ ...event, delta_mod_secret: secret });
  const answer = {};
  let unread = "";
  let asked = 0;
  let replies = 0;
  const showProgress = () => $.ui.status(`reviewing: ${replies} of ${asked} requests answered`);
  let isRunning = true;
  try {
    for await (const chunk of $.process.spawn({ argv: COMMAND, input })) {
      if (chunk.stream !== "stdout") continue;
      const lines = (unread + chunk.text).split("\n");
      unread = lines.pop();
      for (const line of lines) {
        const message = JSON.parse(line);
        if (!message.ask) {
          Object.assign(answer, message);
          continue;
        }
        asked += 1;
        showProgress();
        // A reply that can't be written never arrives, and Delta reports that at its deadline.
        answerRequest($, message, secret, signal).then(() => {
          replies += 1;
          if (isRunning) showProgress();
        }, () => {});
      }
    }
  } catch {
    return {};
  } finally {
    isRunning = false;
    if (asked) $.ui.status(undefined);
  }
  if (answer.handled && answer.systemMessage) {
    // Claude Code puts the mod's name before each line.
    for (const line of answer.systemMessage.split("\n")) $.ui.log(line.replace(/^Delta: /, ""));
  }
  return answer;
}

// Runs the event's command hooks, other people's included.
async function runCommandHooks($, answer, run) {
  if (!answer.handled) return run();
  answered.add(answer.handled);
  await $.env.set("DELTA_MOD_ANSWERED", [...answered].join(" "));
  try {
    return await run();
  } finally {
    answered.delete(answer.handled);
    await $.env.set("DELTA_MOD_ANSWERED", [...answered].join(" "));
  }
}

export function register(on) {
  on("classic.Stop", async ($, event, next) => {
    const answer = await runHook($, event, next.signal);
    const others = await runCommandHooks($, answer, () => next(event));
    const feedback = answer.hookSpecificOutput?.additionalContext ?? answer.reason;
    if (!answer.handled || !feedback) return others;
    return { ...others, additionalContext: [...(others.additionalContext ?? []), feedback] };
  });

  on("classic.PreToolUse", async ($, call, next) => {
    const { tool, agentId, tool_use_id, ...input } = call;
    if (tool !== "Bash" && !tool.startsWith("mcp__")) return next(call);
    const event = {
      hook_event_name: "PreToolUse",
      session_id: await $.session.id(),
      agent_id: agentId,
      cwd: await $.session.cwd(),
      tool_name: tool,
      tool_use_id,
      tool_input: input,
    };
    const answer = await runHook($, event, next.signal);
    const refusal = answer.hookSpecificOutput?.permissionDecisionReason;
    if (answer.handled && refusal) return { deny: refusal };
    return runCommandHooks($, answer, () => next(call));
  });
}
