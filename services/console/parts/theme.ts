const themeKey = "heddle.theme";

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(themeKey) ?? "";
}

/** Going back to the system's theme follows the system again. */
export function switchTheme(): void {
  if (localStorage.getItem(themeKey) !== null) localStorage.removeItem(themeKey);
  else localStorage.setItem(themeKey, matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
  applyTheme();
}
