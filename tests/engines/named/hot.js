function addUp(a, b) {
  return a + b;
}
let sum = 0;
for (let i = 0; i < 50; i++) sum = addUp(sum, i);
console.log(`result ${sum}`);
