import { sized } from "./support/size.js";

const MESSAGES = sized(3_000_000);

/** `next` gives the message that the actor at `index` passes on, and `score` makes a number of the last. */
const counter = {
  first: () => ({ type: "hop", hops: 0 }),
  next: ({ hops }) => ({ type: "hop", hops: hops + 1 }),
  score: ({ hops }) => hops,
};
const parcel = {
  first: (token) => ({ type: "hop", hops: 0, label: `parcel ${token}`, toll: 0 }),
  next: ({ hops, label, toll }, index) => ({ type: "hop", hops: hops + 1, label, toll: toll + (index & 3) }),
  score: ({ label, toll }) => label.length + toll,
};
const ledger = {
  first: () => ({ type: "hop", hops: 0, visits: [0, 0, 0, 0] }),
  next: (message, index) => (message.hops++, message.visits[index & 3]++, message),
  score: ({ visits }) => visits[0] + 2 * visits[3],
};

/** `tokens` messages go round a ring of `size` actors, each of which passes them on, for `MESSAGES` hops in all. */
function ring(name, title, { size, tokens = 1, kind: { first, next, score }, group, better }) {
  const hopsEach = MESSAGES / tokens;

  function expected() {
    let total = 0;
    for (let token = 0; token < tokens; token++) {
      let message = first(token);
      for (let hop = 0; hop < hopsEach; hop++) message = next(message, (token + hop) % size);
      total += score(message) + ((token + hopsEach) % size);
    }
    return total;
  }

  let finish;
  const runWith = (send) => () =>
    new Promise((resolve) => {
      let [total, left] = [0, tokens];
      finish = (message, index) => {
        total += score(message) + index;
        if (--left === 0) resolve(total);
      };
      for (let token = 0; token < tokens; token++) send(token, first(token));
    });

  return {
    name,
    group,
    title,
    per: { count: MESSAGES, unit: "message" },
    expected,
    targets: [{ better }],
    // XState delivers by recursion, and a lap of the large ring overflows the default stack.
    nodeOptions: ["--stack-size=4000"],
    sides: {
      async xstate() {
        const { createActor, fromCallback } = await import("xstate");
        const actors = Array.from({ length: size }, (_, index) =>
          createActor(
            fromCallback(({ receive }) => {
              receive((message) => {
                if (message.hops === hopsEach) finish(message, index);
                else actors[(index + 1) % size].send(next(message, index));
              });
            }),
          ).start(),
        );
        return runWith((index, message) => actors[index].send(message));
      },

      async millrace() {
        const { BasicComponent } = await import("millrace/components");
        class Relay extends BasicComponent {
          constructor(index) {
            super();
            this.index = index;
          }

          processEvent(message) {
            if (message.hops === hopsEach) finish(message, this.index);
            else relays[(this.index + 1) % size].enqueueEvent(next(message, this.index));
          }
        }
        const relays = Array.from({ length: size }, (_, index) => new Relay(index));
        return runWith((index, message) => relays[index].enqueueEvent(message));
      },
    },
  };
}

const headline = (shape, title, options) =>
  ring(`messages-ring-${shape}`, `3M messages: ${title}`, { ...options, group: "messages-ring", better: 6 });

export default [
  ring("messages-ping-pong", "3M messages between two components", { size: 2, kind: counter, better: 2 }),
  headline("counter", "a counter round a ring of 1,000 components", { size: 1000, kind: counter }),
  headline("parcels", "100 parcels at once round a ring of 500", { size: 500, tokens: 100, kind: parcel }),
  headline("ledger", "one object, changed in place, round a ring of 100", { size: 100, kind: ledger }),
];
