// This script runs in the pages of onlooker's own browser, never in the agent's. It lets a rendered read run a page's
// timers early, so that data which the page would ask for after a pause does come. timers.go calls it.
(() => {
  /** A timer that has run this often from the same place is a clock or a poll, and is no longer waited for. */
  const repeating = 3;
  /** @type {Map<number, {due: number, place: string, run: () => void, once: boolean}>} */
  const pending = new Map();
  /** @type {Map<string, number>} How often the timers that were set at each place have run. */
  const runs = new Map();
  const cancel = clearTimeout.bind(self);

  /** @type {(set: typeof setTimeout, once: boolean) => typeof setTimeout} */
  const watched = (set, once) => (handler, delay, ...rest) => {
    const place = `${delay} ${new Error().stack?.split("\n", 4).join()}`;
    const run = () => {
      if (once) pending.delete(id);
      runs.set(place, (runs.get(place) ?? 0) + 1);
      if (typeof handler === "function") handler.apply(self, rest);
      else self.eval(handler);
    };
    const id = set(run, delay);
    pending.set(id, { due: performance.now() + (Number(delay) || 0), place, run, once });
    return id;
  };
  self.setTimeout = watched(setTimeout.bind(self), true);
  self.setInterval = watched(setInterval.bind(self), false);
  self.clearTimeout = self.clearInterval = id => {
    pending.delete(Number(id));
    cancel(id);
  };

  /**
   * Counts the timers that are due within some milliseconds, and runs them if asked to.
   * @param {number} horizon
   * @param {boolean} runsThem
   */
  function timers(horizon, runsThem) {
    const due = [...pending]
      .filter(([, timer]) => timer.due <= performance.now() + horizon && (runs.get(timer.place) ?? 0) < repeating)
      .sort(([, a], [, b]) => a.due - b.due);
    // A much later timer is often the timeout of what an earlier one starts, so it waits for the next call.
    const together = 1000;
    for (const [id, timer] of runsThem ? due : []) {
      if (!pending.has(id) || timer.due > Math.max(due[0][1].due, performance.now()) + together) continue;
      if (timer.once) cancel(id);
      try {
        timer.run();
      } catch (error) {
        reportError(error);
      }
    }
    return due.length;
  }
  Object.defineProperty(self, "onlookerTimers", { value: timers });
})();
