// The audio thread works in blocks of 128 samples. This cuts them into the model's steps, and plays
// the steps that come back.
const SPARE_STEPS = 2; // playback waits for these, which rides out a slow step
const MOST_STEPS = 10; // beyond these the oldest are dropped, so the delay cannot grow

registerProcessor(
  "steps",
  class extends AudioWorkletProcessor {
    constructor({ processorOptions: { step } }) {
      super();
      Object.assign(this, { step, heard: [], cleaned: [], isPlaying: false });
      this.port.onmessage = ({ data }) => {
        this.cleaned.push(...data);
        this.cleaned.splice(0, this.cleaned.length - MOST_STEPS * step);
      };
    }

    process([[input]], [[output]]) {
      this.heard.push(...(input ?? []));
      if (this.heard.length >= this.step) {
        this.port.postMessage(Float32Array.from(this.heard.splice(0, this.step)));
      }
      const needed = this.isPlaying ? output.length : SPARE_STEPS * this.step;
      this.isPlaying = this.cleaned.length >= needed;
      if (this.isPlaying) output.set(this.cleaned.splice(0, output.length));
      return true;
    }
  },
);
