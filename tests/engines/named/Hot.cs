using System;
using System.Runtime.CompilerServices;

class Hot<T> {
  [MethodImpl(MethodImplOptions.NoInlining)]
  public static int AddUp(int a, int b) { return a + b; }
}

class Program {
  static void Main() {
    int sum = 0;
    for (int i = 0; i < 10; i++) sum = Hot<long>.AddUp(sum, i);
    Console.WriteLine("result " + sum);
  }
}
