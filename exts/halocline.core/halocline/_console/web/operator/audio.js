// Procedural underwater audio (Web Audio): filtered noise, the thrusters' hum, and occasional bubbles.

const VOLUME = 0.5;

export class AmbientAudio {
  constructor() {
    this.muted = false;
  }

  /** Builds the audio graph. A browser makes no sound until the user has interacted with the page. */
  start() {
    const context = new AudioContext();
    const buffer = context.createBuffer(1, 4 * context.sampleRate, context.sampleRate);
    buffer.copyToChannel(
      Float32Array.from({ length: buffer.length }, () => 2 * Math.random() - 1),
      0,
    );
    const noise = new AudioBufferSourceNode(context, { buffer, loop: true });
    const filter = new BiquadFilterNode(context, { type: "lowpass", frequency: 220, Q: 2 });
    const lfo = new OscillatorNode(context, { frequency: 0.13 });
    this.motor = new OscillatorNode(context, { type: "triangle", frequency: 70 });
    this.hum = new GainNode(context, { gain: 0 });
    this.output = new GainNode(context, { gain: 0 });
    lfo.connect(new GainNode(context, { gain: 70 })).connect(filter.frequency);
    noise.connect(filter).connect(this.output).connect(context.destination);
    this.motor.connect(this.hum).connect(this.output);
    for (const source of [noise, lfo, this.motor]) source.start();
    this.context = context;
  }

  /** Called about ten times a second. `thrust` is from 0 to 1. */
  update(submerged, thrust) {
    const audible = submerged && !this.muted;
    if (!this.context && audible && navigator.userActivation?.hasBeenActive) this.start();
    if (!this.context) return;
    const rampTo = (parameter, value) => parameter.setTargetAtTime(value, this.context.currentTime, 0.12);
    rampTo(this.output.gain, audible * VOLUME);
    rampTo(this.hum.gain, 0.12 * thrust);
    rampTo(this.motor.frequency, 70 + 160 * thrust);
    if (audible && Math.random() < 0.04) this.playBubble();
  }

  /** Plays a bubble, which resonates at a pitch set by its size. The pitch rises as the bubble does. */
  playBubble() {
    const { context } = this;
    const [now, frequency] = [context.currentTime, 350 + 900 * Math.random()];
    const [tone, envelope] = [new OscillatorNode(context, { frequency }), new GainNode(context, { gain: 0 })];
    tone.frequency.setValueAtTime(frequency, now).exponentialRampToValueAtTime(1.7 * frequency, now + 0.12);
    envelope.gain
      .setValueAtTime(0, now)
      .linearRampToValueAtTime(0.05, now + 0.005)
      .setTargetAtTime(0, now + 0.005, 0.025);
    tone.connect(envelope).connect(this.output);
    tone.start(now);
    tone.stop(now + 0.2);
  }
}
