/** Sets the clock, and waits for as long as the scheduler may sleep. */
export async function setClock({ clock }, time) {
  await clock.rest();
  clock.set(`${time}Z`);
  await clock.pass(10_000);
}
