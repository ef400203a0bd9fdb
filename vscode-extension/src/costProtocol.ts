// What the server sends about a kernel's estimated time. docs/protocol.md describes it.

export interface Heat {
  /** Of the document that the lines are in. */
  version: number | null;
  lines: { line: number; share: number }[];
}

export interface Roofline {
  flops_per_byte: number;
  gflops: number;
  peak_gflops: number;
  peak_gigabytes_per_second: number;
}

export interface Cost {
  /** The time, the GPU and the limiter, in a few words. */
  headline: string;
  /** The launch that it is for. */
  basis: string;
  roofline: Roofline;
}
