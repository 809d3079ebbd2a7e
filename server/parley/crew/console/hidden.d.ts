/** Matches one invisible or control character. The daemon generates this module. */
export const HIDDEN_CHARACTER: RegExp;
