const MESSAGES = 3_000_000;

/** A counter goes round a ring of `size` actors, each of which passes it on, until it has made `MESSAGES` hops. */
function ring(name, title, size, better) {
  return {
    name,
    title,
    per: { count: MESSAGES, unit: "message" },
    expected: { hops: MESSAGES, endedAt: MESSAGES % size },
    targets: [{ better }],
    // XState delivers by recursion, and a lap of the large ring overflows the default stack.
    nodeOptions: ["--stack-size=4000"],
    sides: {
      async xstate() {
        const { createActor, fromCallback } = await import("xstate");
        let finish;
        const actors = Array.from({ length: size }, (_, index) =>
          createActor(
            fromCallback(({ receive }) => {
              receive(({ hops }) => {
                if (hops === MESSAGES) finish({ hops, endedAt: index });
                else actors[(index + 1) % size].send({ type: "hop", hops: hops + 1 });
              });
            }),
          ).start(),
        );
        return () =>
          new Promise((resolve) => {
            finish = resolve;
            actors[0].send({ type: "hop", hops: 0 });
          });
      },

      async millrace() {
        const { BasicComponent } = await import("millrace/components");
        let finish;
        class Relay extends BasicComponent {
          constructor(index) {
            super();
            this.index = index;
          }

          processEvent({ hops }) {
            if (hops === MESSAGES) finish({ hops, endedAt: this.index });
            else relays[(this.index + 1) % size].enqueueEvent({ type: "hop", hops: hops + 1 });
          }
        }
        const relays = Array.from({ length: size }, (_, index) => new Relay(index));
        return () =>
          new Promise((resolve) => {
            finish = resolve;
            relays[0].enqueueEvent({ type: "hop", hops: 0 });
          });
      },
    },
  };
}

export default [
  ring("messages-ping-pong", "3M messages between two components", 2, 2),
  ring("messages-ring", "3M messages round a ring of 1,000 components", 1000, 4),
];
