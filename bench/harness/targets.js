import { formatMetric, formatNumber } from "./format.js";

const isPeer = (side) => !/^(millrace|baseline)/.test(side);

function judgeTarget(definition, measured, target) {
  const { side = "millrace", metric = "time", against, better, within, atMost } = target;
  const valueOf = (name) => measured.get(name)?.metrics?.[metric];
  const value = valueOf(side);
  const row = { side, metric, value };
  const verdict = (met, complete) => (!complete ? "not judged" : met ? "met" : "MISSED");

  if (atMost !== undefined) {
    const goal = `≤ ${formatMetric(metric, atMost)}`;
    return { ...row, goal, status: verdict(value <= atMost, value !== undefined) };
  }

  // A ratio is judged only when every rival ran: the one left out may be the best.
  const rivals = against === undefined ? Object.keys(definition.sides).filter(isPeer) : [against].flat();
  const ran = rivals.filter((name) => valueOf(name) !== undefined);
  const [rival] = ran.toSorted((a, b) => valueOf(a) - valueOf(b));
  const rivalValue = valueOf(rival);
  const complete = value !== undefined && rival !== undefined && ran.length === rivals.length;
  const [ratio, goal, met] =
    better === undefined
      ? [value / rivalValue, `≤ ${formatNumber(within)}× as much`, value <= within * rivalValue]
      : [rivalValue / value, `≥ ${formatNumber(better)}× better`, value * better <= rivalValue];
  return { ...row, rival, rivalValue, ratio, goal, status: verdict(met, complete) };
}

/** One verdict for each of a case's targets. */
export function judge(definition, measured) {
  return definition.targets.map((target) => judgeTarget(definition, measured, target));
}
