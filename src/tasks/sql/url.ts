export const SQL_URL = /^((postgres(ql)?|mysql|mariadb):\/\/|sqlite:(\/\/)?\/?[^/])/i;
export const SQL_URL_RULE = "start with postgres://, mysql:// or mariadb://, or be sqlite: and a path";
