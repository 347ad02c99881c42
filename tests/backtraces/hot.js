// Spins for ever in a mix of optimised, baseline and interpreted functions, and of builtins.
// A signal now and then lets a debugger stop it.
function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
function total(...numbers) { return numbers.reduce((sum, number) => sum + number, 0); }
function words(n) { return `round ${n} of many`.replace(/\d+/, (digits) => digits + "th").split(" "); }
function guarded(n) {
  try {
    if (n % 5000 == 0) throw new Error("rare");
    return total(n, fib(3), 3, ...words(n).map((word) => word.length));
  } catch {
    return 0;
  }
}
let sum = 0;
for (let round = 1; ; round++) {
  sum = (sum + guarded(round) + [3, round % 7, 1].sort((a, b) => a - b)[1]) | 0;
  if (round % 20000 == 0) process.kill(process.pid, "SIGWINCH");
}
