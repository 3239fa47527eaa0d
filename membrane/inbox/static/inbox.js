// Keyboard shortcuts, a card that reprices as you type, and help with choosing like cards. Every page works without this.

document.documentElement.classList.add("scripted");

const all = (selector) => [...document.querySelectorAll(selector)];

function moveBetweenRows(step) {
  const rows = all("a.row");
  const at = rows.findIndex((row) => row.closest("li").contains(document.activeElement));
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)].focus();
}

function press(target) {
  if (target.matches("input, textarea, [data-confirm]")) {
    target.focus(); // One stray key must never move money.
  } else {
    target.click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || localStorage.keysOff) return;
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (target) press(target);
  else if (["j", "k"].includes(event.key) && all("a.row").length) moveBetweenRows(event.key === "j" ? 1 : -1);
  else if (event.key === "x") document.activeElement.closest("li")?.querySelector("[data-like]")?.click();
  else return;
  event.preventDefault();
});

const keysOff = document.getElementById("keys-off");
if (keysOff) {
  keysOff.checked = Boolean(localStorage.keysOff);
  keysOff.addEventListener("change", () => (localStorage.keysOff = keysOff.checked ? "yes" : ""));
}

// The server draws every preview. While one is on its way, the button that would grant the old one is off.
let latest = 0;
let timer;

const namesIn = (element) => [...element.querySelectorAll("[name]")].map((field) => field.name).join();
const versionOf = (form) => ["digest", "revision", "status", "mode"].map((name) => form.elements[name].value).join();

function holdTheButton() {
  latest += 1;
  document.getElementById("outcome").setAttribute("aria-busy", "true");
  document.querySelector("#outcome .primary")?.setAttribute("disabled", "");
}

async function preview(submitter) {
  const form = document.getElementById("card");
  const asked = latest;
  const body = new URLSearchParams(new FormData(form, submitter));
  const answer = await fetch(form.getAttribute("action"), { method: "POST", body }).then((r) => r.text(), () => "");
  if (asked !== latest) return;
  const page = new DOMParser().parseFromString(answer, "text/html");
  const fresh = page.getElementById("card");
  if (!fresh) {
    // The session has ended, or the server is away. Update then says which, and keeps what was typed.
    document.documentElement.classList.remove("scripted");
    return;
  }
  const { name, selectionStart } = document.activeElement;
  const isNew = versionOf(fresh) !== versionOf(form);
  const hasOtherFields = namesIn(page.getElementById("fields")) !== namesIn(document.getElementById("fields"));
  for (const id of isNew ? ["main"] : ["outcome", "record", ...(hasOtherFields ? ["fields"] : [])]) {
    document.getElementById(id).replaceWith(page.getElementById(id));
  }
  if (!(isNew || hasOtherFields)) return;
  const fields = all("#card [name]:not([type=hidden])");
  const focus = submitter ? all("#fields [name]:not([type=hidden]), #outcome .primary")[0] : fields.find((f) => f.name === name);
  focus?.focus();
  if (!submitter && selectionStart) focus?.setSelectionRange(selectionStart, selectionStart);
}

document.addEventListener("input", (event) => {
  if (!event.target.closest("#fields") || event.target.closest("[data-inert]")) return;
  holdTheButton();
  clearTimeout(timer);
  timer = setTimeout(preview, event.target.matches("select, [type=checkbox]") ? 0 : 250);
});

// After Back, the browser puts what was typed into a page that was drawn without it.
window.addEventListener("pageshow", () => {
  const wentBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (!wentBack || !document.querySelector("#fields [name]")) return;
  holdTheButton();
  setTimeout(preview);
});

document.addEventListener("submit", (event) => {
  const { submitter } = event;
  const onlyPreviews = event.target.id === "card" && !submitter.hasAttribute("formaction");
  if (!onlyPreviews || !document.getElementById("outcome") || !document.querySelector(".scripted")) return;
  event.preventDefault();
  holdTheButton();
  clearTimeout(timer);
  preview(submitter.name ? submitter : undefined);
});

const batch = document.getElementById("batch");
if (batch) {
  const boxes = all("[data-like]");
  const selectLike = document.getElementById("select-like");
  const update = () => {
    const chosen = boxes.filter((box) => box.checked);
    for (const box of boxes) box.disabled = chosen.length > 0 && box.dataset.like !== chosen[0].dataset.like;
    batch.disabled = selectLike.hidden = chosen.length === 0;
    batch.textContent = `Approve ${chosen.length || ""} selected`;
  };
  selectLike.addEventListener("click", () => {
    for (const box of boxes) box.checked = !box.disabled;
    update();
  });
  batch.form.addEventListener("change", update);
  batch.form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-like]") && !batch.disabled) batch.focus();
    else return;
    event.preventDefault();
  });
  update();
}
