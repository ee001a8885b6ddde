import * as ort from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const RATE = 48000; // as given to `earmask export --rate`
const $ = (selector) => document.querySelector(selector);
const say = (message) => ($("[role=status]").textContent = message);
addEventListener("unhandledrejection", (event) => say(`That failed: ${event.reason}`));

const session = await ort.InferenceSession.create("live.onnx").catch((error) => {
  say(`live.onnx could not be loaded; export it into this folder. ${error}`);
  throw error;
});
const [step, stateSize] = session.inputMetadata.map((input) => input.shape.at(-1));
let context, microphone;

// Play whatever `makeSource` gives through the model, one step at a time.
async function play(makeSource) {
  microphone?.getTracks().forEach((track) => track.stop());
  await context?.close();
  context = new AudioContext({ sampleRate: RATE });
  await context.audioWorklet.addModule("steps.js");
  const options = { channelCount: 1, channelCountMode: "explicit", processorOptions: { step } };
  const steps = new AudioWorkletNode(context, "steps", options);
  let state = new ort.Tensor(new Float32Array(stateSize));
  let earlier = Promise.resolve();

  async function enhance(noisy) {
    // The model runs even while it is switched off, so that its state is ready.
    const result = await session.run({ noisy: new ort.Tensor(noisy, [1, step]), state });
    state = result.next;
    const output = $("#clean").checked ? result.enhanced.data : noisy;
    $("meter").value = 10 * Math.log10(output.reduce((sum, x) => sum + x * x, 1e-9) / step);
    steps.port.postMessage(output);
  }

  steps.port.onmessage = ({ data }) => (earlier = earlier.then(() => enhance(data)));
  (await makeSource()).connect(steps).connect(context.destination);
  say("Playing.");
}

$("#microphone").onclick = () =>
  play(async () => {
    const audio = { noiseSuppression: false, echoCancellation: false, autoGainControl: false };
    microphone = await navigator.mediaDevices.getUserMedia({ audio });
    return context.createMediaStreamSource(microphone);
  });

$("#file").onchange = ({ target }) =>
  play(async () => {
    const buffer = await context.decodeAudioData(await target.files[0].arrayBuffer());
    const source = new AudioBufferSourceNode(context, { buffer, loop: true });
    source.start();
    return source;
  });

$("fieldset").disabled = false;
say("Ready.");
