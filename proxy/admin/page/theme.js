// Not a module, so that it runs before the first paint.
document.documentElement.dataset.theme =
  localStorage.getItem("dogear-theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
