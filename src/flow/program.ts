/** A step at one address. */
export interface StepSite {
  readonly id: number;
  readonly address: string;
}
