import { type ReactElement, useEffect } from "react";
import { navigate, useLocationProperty, usePathname } from "wouter/use-browser-location";
import { call } from "../api/client.ts";
import { BASE, baseOf } from "../api/namespace.ts";
import { queryClient, SESSION, useAction, useGet } from "../api/queries.ts";
import logo from "../logo.svg";
import { useAddressQuery } from "../ui/address.ts";
import { Problem } from "../ui/feedback.tsx";
import { Field, submitted } from "../ui/form.tsx";
import { useTitle } from "../ui/page.tsx";

const OWN_PATH = `${BASE}/sign-in`;
/** The page that was asked for. The tab keeps it while a link or the provider leads elsewhere. */
const ASKED = "baton.asked";

function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    // Where storage is turned off, a sign-in still works, and ends on the overview.
    return undefined;
  }
}

let isLeaving = false;

function goOn(): void {
  const asked = withStorage((storage) => storage.getItem(ASKED)) ?? `${BASE}/`;
  withStorage((storage) => storage.removeItem(ASKED));
  if (location.pathname !== OWN_PATH || isLeaving) return;
  isLeaving = baseOf(asked) !== BASE;
  if (isLeaving) location.replace(asked);
  else navigate(asked, { replace: true });
}

export function SignIn(): ReactElement {
  const [path, query] = [usePathname(), useAddressQuery()];
  // A second link differs from this page's address only after the #, so opening it loads nothing.
  const ticket = useLocationProperty(() => location.hash.slice(1));
  const outcome = query.get("oidc");
  const methods = useGet<{ oidc: boolean; refusal?: string }>(`${SESSION}/methods`, false);
  const signIn = useAction(async (credential: { key: string } | { ticket: string }) => {
    queryClient.setQueryData([SESSION], await call("POST", SESSION, credential));
    goOn();
  });
  const { mutate } = signIn;
  const refusal = outcome === "refused" && methods.data?.refusal;
  useTitle("Sign in");
  useEffect(() => {
    if (path !== OWN_PATH) withStorage((storage) => storage.setItem(ASKED, query.size ? `${path}?${query}` : path));
    else if (outcome === "done") goOn();
    else if (ticket) {
      navigate(OWN_PATH, { replace: true });
      mutate({ ticket });
    }
  }, [path, query, outcome, ticket, mutate]);

  return (
    <main className="alone">
      <form className="card stack" onSubmit={submitted(({ key = "" }) => mutate({ key }))}>
        <h1 className="brand">
          <img src={logo} alt="" width={28} height={28} />
          Sign in to Baton
        </h1>
        {methods.data?.oidc && (
          <a className="button primary" href="/auth/oidc">
            Sign in with your company account
          </a>
        )}
        <Field
          label="Key"
          hint={
            <>
              Paste one, or run <code>baton console</code> for a link that signs you in.
            </>
          }
        >
          <input name="key" type="password" autoComplete="current-password" required />
        </Field>
        <Problem error={signIn.error ?? (refusal ? new Error(refusal) : null)} />
        <button type="submit" className={methods.data?.oidc ? undefined : "primary"} disabled={signIn.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
