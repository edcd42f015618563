export type Samples<Name extends string, Value = number> = Record<Name, Value[]>;

/** Entrants take turns, and each round starts with another, so that drift falls on all alike. */
export async function interleave<Name extends string, Value>(
  entrants: readonly Name[],
  rounds: number,
  measure: (entrant: Name) => Promise<Value>,
): Promise<Samples<Name, Value>> {
  const samples = Object.fromEntries(entrants.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (let turn = 0; turn < entrants.length; turn++) {
      const entrant = entrants[(round + turn) % entrants.length];
      samples[entrant].push(await measure(entrant));
    }
  }
  return samples as Samples<Name, Value>;
}

function quantile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Round by round, since neighbours in time share their noise. */
export const ratios = (values: readonly number[], bases: readonly number[]): number[] =>
  values.map((value, round) => value / bases[round]);

export const figure = (value: number, digits = 0): string =>
  value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** The median, then the range of up to five rounds or the middle half of more. */
export function spread(values: readonly number[], digits = 2): string {
  const tail = values.length > 5 ? 0.25 : 0;
  const [low, high] = [tail, 1 - tail].map((share) => figure(quantile(values, share), digits));
  return `${figure(median(values), digits)} (${low}–${high})`;
}
