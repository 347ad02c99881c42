/** Spins for ever in a mix of compiled and interpreted methods. The outer loop has no exit. */
public class Hot {
  static volatile long sink;

  static int fib(int n) {
    return n < 2 ? n : fib(n - 1) + fib(n - 2);
  }

  static long interpreted(int a, long b, double c) {
    return fib(a) + b + (long) c;
  }

  static long mixed(int round) {
    java.util.Map<String, Integer> map = new java.util.HashMap<>();
    for (int i = 0; i < 4; i++) map.put("key" + (round + i), fib(4));
    return map.values().stream().mapToLong(value -> interpreted(value, round, 1.5)).sum();
  }

  public static void main(String[] arguments) {
    for (int round = 0; ; round++) {
      sink += mixed(round);
      if (round % 20000 == 19999) Thread.yield(); // For a debugger to stop at.
    }
  }
}
