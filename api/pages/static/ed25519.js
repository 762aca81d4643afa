// Ed25519 as the ledger checks it. WebCrypto alone would accept keys and nonces of small order.

import { hex } from "./bytes.js";

const P = 2n ** 255n - 19n;
const L = 2n ** 252n + 27742317777372353535851937790883648493n;
const ORDER_8_Y = 0x05fc536d880238b13933c6d305acdfd5f098eff289f4c345b027b2c28f95e826n;
const SMALL_ORDER_Y = [0n, 1n, P - 1n, ORDER_8_Y, P - ORDER_8_Y];

const littleEndian = (bytes) => BigInt(`0x${hex(bytes.slice().reverse())}`);

export function isSoundPoint(bytes) {
  if (bytes.length !== 32) return false;
  const y = littleEndian(bytes) % 2n ** 255n;
  return y < P && !SMALL_ORDER_Y.includes(y);
}

export async function verify(publicKey, message, signature) {
  if (signature.length !== 64 || littleEndian(signature.slice(32)) >= L) return false;
  if (!isSoundPoint(publicKey) || !isSoundPoint(signature.slice(0, 32))) return false;
  const key = await crypto.subtle.importKey("raw", publicKey, "Ed25519", false, ["verify"]);
  return crypto.subtle.verify("Ed25519", key, signature, message);
}

/** Shows the forms inside `panel`, or else says why this browser cannot sign or verify. */
export async function enable(panel) {
  const obstacle = await findObstacle();
  for (const notice of panel.querySelectorAll(".unavailable")) {
    notice.textContent = obstacle;
    notice.hidden = !obstacle;
  }
  for (const form of panel.querySelectorAll("form")) form.hidden = Boolean(obstacle);
  return !obstacle;
}

async function findObstacle() {
  if (!isSecureContext) {
    return "Browsers sign and verify only in a secure context. Open this page over https or at localhost, or use the command line.";
  }
  try {
    await crypto.subtle.generateKey("Ed25519", false, ["sign"]);
    return "";
  } catch {
    return "This browser has no Ed25519. Use a newer one, or the command line.";
  }
}
