import { type LucideIcon, Trash2 } from "lucide-react";
import type { ReactElement } from "react";

export function FormHead({
  icon: Icon,
  title,
  onDelete,
}: {
  icon: LucideIcon;
  title: string;
  onDelete?(): void;
}): ReactElement {
  return (
    <div className="form-head">
      <Icon aria-hidden />
      <h2 className="clip">{title}</h2>
      {onDelete && (
        <button type="button" className="small quiet" aria-label="Delete" title="Delete" onClick={onDelete}>
          <Trash2 aria-hidden />
        </button>
      )}
    </div>
  );
}
