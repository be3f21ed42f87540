import { type ReactElement, useEffect } from "react";
import { useLocation } from "wouter";
import { call } from "../api/client.ts";
import { queryClient, SESSION, useAction, useGet } from "../api/queries.ts";
import logo from "../logo.svg";
import { Problem } from "../ui/feedback.tsx";
import { Field, submitted } from "../ui/form.tsx";
import { useTitle } from "../ui/page.tsx";

export function SignIn(): ReactElement {
  const [location, navigate] = useLocation();
  const methods = useGet<{ oidc: boolean }>(`${SESSION}/methods`, false);
  const signIn = useAction(async (credential: { key: string } | { ticket: string }) => {
    queryClient.setQueryData([SESSION], await call("POST", SESSION, credential));
    if (location === "/sign-in") navigate("/", { replace: true });
  });
  const { mutate } = signIn;
  useTitle("Sign in");
  useEffect(() => {
    const ticket = location === "/sign-in" && window.location.hash.slice(1);
    if (!ticket) return;
    history.replaceState(null, "", "/sign-in");
    mutate({ ticket });
  }, [location, mutate]);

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
        <Problem error={signIn.error} />
        <button type="submit" className={methods.data?.oidc ? undefined : "primary"} disabled={signIn.isPending}>
          Sign in
        </button>
      </form>
    </main>
  );
}
