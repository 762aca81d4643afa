// Copy buttons, shown only where the browser lets a page use the clipboard.

for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const copying = navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = await copying.then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
}
