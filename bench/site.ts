/** A robots.txt of the usual kind, which allows `/page/…`. */
export const ORDINARY_ROBOTS = `User-agent: Googlebot
Disallow: /drafts/

User-agent: *
Disallow: /admin/
Disallow: /cart
Disallow: /checkout/
Disallow: /search?
Disallow: /*?sort=
Disallow: /*.pdf$
Allow: /admin/help

Sitemap: https://site.test/sitemap.xml
`;
