/** What may follow `secrets.` in an expression. */
export const SECRET_NAME = /^[A-Za-z_][\w-]{0,99}$/;
