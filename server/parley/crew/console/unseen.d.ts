/** One character that a screen would hide or obey. The daemon writes this module. */
export const UNSEEN: RegExp;
