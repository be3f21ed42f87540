/** Counts the work that a server has done in vain or again, mostly because others use the same runs. */
export class Contention {
  /** Runs that a transaction had to read, since the cache lacked them or had an older version. */
  cacheMisses = 0;
  /** Attempts that it went to claim, and that another server was holding or had just claimed. */
  lostClaims = 0;
  /** After a deadlock, another server's change, a lock's timeout or a broken connection. */
  repeatedTransactions = 0;
}
