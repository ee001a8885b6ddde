// The listener's side of `earmask study run`. The server holds the test's state and its answers.
// Text is only ever set through textContent, so that no label or answer can act as markup.

const $ = (selector) => document.querySelector(selector);
const wait = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const GAP_MS = 400;
const RETRY_MS = 1000;
// Consonants that English spelling does not tell apart.
const EXAMPLES = new Map([["th", "thin"], ["dh", "this"], ["sh", "ship"], ["zh", "measure"], ["g", "go"]]);
const audio = new AudioContext();

function report(problem) {
  $("#problem").hidden = !problem;
  $("#problem").textContent = problem ? `Please call the experimenter: ${problem}.` : "";
}

// Keep asking until the server replies, so that restarting it loses nothing.
async function ask(address, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  for (;;) {
    try {
      const response = await fetch(address, options);
      const content = await response.arrayBuffer();
      const json = () => JSON.parse(new TextDecoder().decode(content));
      // 404 and 409 mean that the test has moved on, perhaps in another tab.
      if (response.ok || [404, 409].includes(response.status)) {
        report("");
        return { ok: response.ok, content, json };
      }
      const explained = response.headers.get("Content-Type") === "application/json";
      report(explained ? json().problem : `the server replied with error ${response.status}`);
    } catch {
      report("the test's server is not running. The test goes on when it is started again");
    }
    await wait(RETRY_MS);
  }
}

async function load(address) {
  const { ok, content } = await ask(address);
  return ok ? audio.decodeAudioData(content) : null;
}

function play(buffer, { channel, seconds, loop = false } = {}) {
  const source = new AudioBufferSourceNode(audio, { buffer, loop });
  if (channel === undefined) {
    source.connect(audio.destination);
  } else {
    source.connect(new ChannelMergerNode(audio, { numberOfInputs: 2 }), 0, channel).connect(audio.destination);
  }
  source.start();
  if (seconds) source.stop(audio.currentTime + seconds);
  return { stop: () => source.stop(), ended: new Promise((resolve) => (source.onended = resolve)) };
}

// Show a screen, and resolve to the label of the button that is pressed.
function show(name, title, text, labels = [], columns = Math.min(labels.length, 2)) {
  document.body.dataset.screen = name;
  $("#title").textContent = title;
  $("#text").textContent = text;
  $("form").hidden = true;
  $("#buttons").style.setProperty("--columns", columns);
  return new Promise((resolve) => {
    $("#buttons").replaceChildren(
      ...labels.map((label) => {
        const button = document.createElement("button");
        button.textContent = button.value = label;
        button.onclick = () => {
          audio.resume(); // browsers allow sound only after a press
          resolve(label);
        };
        return button;
      }),
    );
    ($("#buttons button") ?? $("#title")).focus();
  });
}

async function calibrate(tone) {
  const text = "Experimenter: before the listener puts the headphones on, play the tone and set the level. Then leave the volume as it is.";
  while ((await show("calibration", "Set the level", text, ["Play the tone", "Continue"])) !== "Continue") {
    const playing = play(tone, { loop: true });
    await show("tone", "Set the level", text, ["Stop the tone"]);
    playing.stop();
  }
}

async function checkSides(tone) {
  const sides = ["Left", "Right"];
  let text = "Put the headphones on. You will hear a tone on one side, and then another. With a loudspeaker or one ear, skip this check.";
  while ((await show("sides", "Check left and right", text, ["Start the check", "Skip"])) !== "Skip") {
    let passed = true;
    for (const channel of Math.random() < 0.5 ? [0, 1] : [1, 0]) {
      let side;
      do {
        const playing = play(tone, { channel, seconds: 1 });
        side = await show("side", "On which side is the tone?", "", [...sides, "Play it again", "I hear nothing"]);
        playing.stop();
        await wait(GAP_MS);
      } while (side === "Play it again");
      passed &&= side === sides[channel];
    }
    if (passed) return;
    text = "That did not match the tones. Check that the headphones are plugged in and the right way round, and try again.";
  }
}

async function checkSound() {
  const tone = await load("calibration");
  await calibrate(tone);
  await checkSides(tone);
}

function enable(enabled) {
  for (const button of document.querySelectorAll("button")) button.disabled = !enabled;
}

function showQuestion({ choices, longest_answer }) {
  if (choices.length) {
    const answer = show("listening", "Listen", "", choices, Math.ceil(Math.sqrt(choices.length)));
    for (const button of choices.includes("dh") || choices.includes("zh") ? $("#buttons").children : []) {
      if (!EXAMPLES.has(button.value)) continue;
      button.appendChild(document.createElement("small")).textContent = `as in ${EXAMPLES.get(button.value)}`;
    }
    $("#title").focus(); // a focused choice would be a hint
    return answer;
  }
  show("listening", "Listen", "");
  $("form").hidden = false;
  Object.assign($("#typed"), { value: "", maxLength: longest_answer }).focus();
  return new Promise((resolve) => {
    $("form").onsubmit = (event) => {
      event.preventDefault();
      resolve($("#typed").value);
    };
  });
}

async function runTrial(state) {
  const answer = showQuestion(state);
  enable(false);
  const [sound] = await Promise.all([load(`audio/${state.token}`), wait(GAP_MS)]);
  if (!sound) return;
  await play(sound).ended;
  const ended = performance.now();
  document.body.dataset.screen = "question";
  $("#title").textContent = "What did you hear?";
  $("#text").textContent = state.choices.length
    ? "Choose one. Guess if you are not sure."
    : "Type every word that you caught, and press Enter.";
  enable(true);
  const heard = await answer;
  const response_time_s = (performance.now() - ended) / 1000;
  document.body.dataset.screen = "saving";
  enable(false);
  const reply = await ask("answer", { token: state.token, heard, response_time_s });
  if (state.practice && reply.ok) await giveFeedback(state, heard, reply.json().spoken, sound);
}

async function giveFeedback(state, heard, spoken, sound) {
  const verdict = heard === spoken ? "That is right" : "Not this time";
  const title = state.choices.length ? verdict : "Thank you";
  const text = `${spoken ? `It was: ${spoken}\n` : ""}Your answer: ${heard}`;
  while ((await show("feedback", title, text, ["Continue", "Hear it again"])) !== "Continue") {
    enable(false);
    await play(sound).ended;
  }
}

// Wait for the listener before the practice, before the test, at a break and after a reload.
async function pause(state, isFirst) {
  const task = state.choices.length ? "choose what you heard" : "type the words that you heard";
  let screen;
  if (!state.answered && state.practice) {
    screen = ["practice", "Practice", `After each sound, ${task}. These answers do not count.`];
  } else if (!state.answered) {
    screen = ["test", "The test", `Each sound is played once. Then ${task}. Some will be hard, so guess if you are not sure.`];
  } else if (isFirst) {
    screen = ["resume", "Welcome back", "Your answers so far are saved."];
  } else if (state.break_due) {
    screen = ["break", "Take a break", "Rest for as long as you like. Your answers so far are saved."];
  }
  while (screen && (await show(...screen, ["Continue", "Check the sound"])) !== "Continue") await checkSound();
}

// The arrow keys move among the buttons, and so does typing the start of a label.
let letters = "";
let lettersAt = 0;
addEventListener("keydown", (event) => {
  if (event.repeat && (event.target.tagName !== "INPUT" || event.key === "Enter")) {
    return event.preventDefault(); // a held key must not answer the next trial too
  }
  const buttons = [...$("#buttons").children];
  if (!buttons.length || event.ctrlKey || event.metaKey || event.altKey) return;
  const columns = Number($("#buttons").style.getPropertyValue("--columns"));
  const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (move) {
    const at = buttons.indexOf(document.activeElement);
    buttons[at < 0 ? 0 : at + move]?.focus();
    event.preventDefault();
  } else if (/^\S$/u.test(event.key)) {
    const startingWith = (start) =>
      buttons.filter((b) => b.value.toLowerCase().startsWith(start)).sort((a, b) => a.value.length - b.value.length)[0];
    const key = event.key.toLowerCase();
    letters = event.timeStamp - lettersAt < 1500 && startingWith(letters + key) ? letters + key : key;
    lettersAt = event.timeStamp;
    startingWith(letters)?.focus();
  } else {
    letters = "";
  }
});

try {
  for (let isFirst = true; ; isFirst = false) {
    const state = (await ask("state")).json();
    if (isFirst && !state.begun) await checkSound();
    $("header").hidden = false;
    Object.assign($("#progress"), { max: state.total, value: state.answered });
    const number = Math.min(state.answered + 1, state.total);
    $("#position").textContent = `${state.practice ? "Practice" : "Trial"} ${number} of ${state.total}`;
    if (!state.token) break;
    await pause(state, isFirst);
    await runTrial(state);
  }
  show("done", "Thank you", "The test is over, and your answers are saved.");
} catch (error) {
  report(`${error.message}. Reload the page to go on`);
}
