// Swagger UI over this node's own OpenAPI document.

const site = location.origin + document.documentElement.dataset.root;
const spec = await (await fetch(`${site}/openapi.json`)).json();

SwaggerUIBundle({
  dom_id: "#swagger",
  spec: { ...spec, servers: [{ url: site }] },
  deepLinking: true,
  defaultModelsExpandDepth: 0,
  validatorUrl: null,
});
