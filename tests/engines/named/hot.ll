; No pointer is named here, so that LLVM reads it both before and after it dropped their types.
declare i32 @putchar(i32)

define i32 @add_up(i32 %a, i32 %b) noinline {
  %sum = add i32 %a, %b
  ret i32 %sum
}

define i32 @main() {
  %first = call i32 @add_up(i32 60, i32 0)
  %second = call i32 @add_up(i32 %first, i32 1)
  %third = call i32 @add_up(i32 %second, i32 2)
  call i32 @putchar(i32 %third)
  call i32 @putchar(i32 10)
  ret i32 0
}
