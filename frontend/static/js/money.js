/** A price in micros, never rounded. Intl takes the decimal as text, so it does not pass through a float. */
export function price(micros, currency) {
  const digits = String(Math.abs(micros)).padStart(7, "0");
  const format = new Intl.NumberFormat("en", { style: "currency", currency, maximumFractionDigits: 6 });
  return format.format(`${micros < 0 ? "-" : ""}${digits.slice(0, -6)}.${digits.slice(-6)}`);
}

/** For a rate that is worked out in proportion, and so can have six decimals that nobody chose. */
export const tidyPrice = (micros, currency) => (micros % 100 ? roundedPrice : price)(micros, currency);

/** For an estimate, whose last digits mean nothing. */
export function roundedPrice(micros, currency) {
  return new Intl.NumberFormat("en", { style: "currency", currency }).format(micros / 1e6);
}
